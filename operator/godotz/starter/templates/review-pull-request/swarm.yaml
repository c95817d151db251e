# A reviewer comments on a pull request. Each comment must quote a line of the diff, and a critic must find it true.
# The review never approves and never blocks a merge.
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: review-pull-request
  namespace: default
spec:
  description: Reviews a pull request, with comments on the lines that are wrong.
  workspace:
    repository: app
  trigger:
    events:
      - {type: Comment, command: /review}
      # - {type: PullRequestOpened}    # reviews each one unasked
    when: input.event.isPullRequest
    statusComment: false
  inputSchema:
    type: object
    anyOf: [{required: [patch]}, {required: [event]}]
    properties:
      patch: {type: string, description: "A diff to apply and review, for a run without a pull request"}
      goal: {type: string, description: What that diff is meant to do}
      event: {type: object}
  sandbox: review-pull-request
  budget: {usd: 5, tokens: 5000000, toolCalls: 300, seconds: 3600}
  defaults: {timeoutSeconds: 1200}
  # allowSameFamily: true
  agents:
    - id: diff
      skills: [skills/code-review]
      cmd: python3 /opt/agent/skills/code-review/scripts/review_lines.py show /inputs
      outputs: [numbered.diff]
    - id: reviewer
      deps: [diff]
      inputs: [numbered.diff]
      # harness: claude-code
      model: omp/strong
      prompt: prompts/reviewer.md
      skills: [skills/code-review]
      tools: [read, search]
      outputs: [review.json]
      schema:
        type: object
        required: [body, comments]
        properties:
          body: {type: string, minLength: 1}
          comments:
            type: array
            maxItems: 15
            items:
              type: object
              required: [path, line, code, body]
              properties:
                path: {type: string}
                line: {type: integer, description: The line's number in the new version}
                code: {type: string, minLength: 1, description: The text of that line}
                body: {type: string, minLength: 1}
    - id: lines
      role: verifier
      deps: [reviewer]
      inputs: [numbered.diff, review.json]
      skills: [skills/code-review]
      cmd: python3 /opt/agent/skills/code-review/scripts/review_lines.py check /inputs
    - id: critic
      deps: [reviewer]
      inputs: [numbered.diff, review.json]
      prompt: prompts/critic.md
      tools: [read, search]
  deliver:
    review: reviewer.outputs.review.json

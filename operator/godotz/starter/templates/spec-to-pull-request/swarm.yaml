# An analyst turns a specification into numbered requirements, and a person signs them off. A planner then splits them
# into tasks for a coder and a writer, who work side by side. The tests and a critic judge all of the work together.
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: spec-to-pull-request
  namespace: default
spec:
  description: Takes a specification through a sign-off, a plan and parallel tasks to one pull request.
  env:
    # FILL IN: what runs your tests
    TEST_COMMAND: python -m pytest
    PYTHONDONTWRITEBYTECODE: "1"
  workspace:
    repository: app
    # FILL IN: what installs your dependencies, if the tests have any
    # setup: python -m venv --system-site-packages ~/.local && ~/.local/bin/pip install -r requirements.txt
  trigger:
    events: [{type: IssueLabeled, label: spec}]
  inputSchema:
    type: object
    anyOf: [{required: [spec]}, {required: [event]}]
    properties:
      spec: {type: string, description: "What to build, for a run without an issue"}
      event: {type: object}
  sandbox: spec-to-pull-request
  budget: {usd: 20, tokens: 40000000, toolCalls: 3000, seconds: 28800}
  defaults: {timeoutSeconds: 3600, maxConcurrency: 3}
  # allowSameFamily: true
  agents:
    # If the tests cannot pass here, the run ends before it has cost anything.
    - id: baseline
      skills: [skills/task-planning]
      cmd: python3 /opt/agent/skills/task-planning/scripts/check_tests.py before /inputs
    - id: analyst
      deps: [baseline]
      model: omp/strong
      prompt: prompts/analyst.md
      tools: [read, search, ask_user]
      outputs: [requirements.md]
    # Answer with `omc swarm approvals`, or in the console. With `signed: true`, only a trusted signer can.
    - id: sign-off
      deps: [analyst]
      approval: {message: "Build what requirements.md says?", timeout: 7d}
    - id: planner
      role: orchestrator
      deps: [sign-off]
      inputs: [requirements.md, approval.json]
      prompt: prompts/planner.md
      skills: [skills/task-planning]
      tools: [read, search]
      outputs: [tasks.json]
      schema:
        type: array
        minItems: 1
        maxItems: 8
        items:
          type: object
          required: [id, agent, task, requirements, files]
          properties:
            id: {type: string}
            agent: {enum: [coder, writer]}
            task: {type: string, minLength: 1}
            requirements: {type: array, items: {type: string, pattern: "^R[0-9]+$"}}
            files: {type: array, minItems: 1, items: {type: string}}
            priority: {type: integer}
            dependsOn: {type: array, items: {type: string}}
    - id: plan-is-complete
      role: verifier
      deps: [planner]
      inputs: [requirements.md, tasks.json]
      skills: [skills/task-planning]
      cmd: python3 /opt/agent/skills/task-planning/scripts/check_plan.py /inputs
    - id: coder
      description: Code, with its tests.
      deps: [planner]
      inputs: [requirements.md, tasks.json]
      # harness: claude-code
      model: omp/standard
      escalate: omp/strong
      prompt: prompts/coder.md
      tools: [read, search, edit, shell]
    - id: writer
      description: Documentation and changelogs. It cannot run anything.
      deps: [planner]
      inputs: [requirements.md, tasks.json]
      model: omp/worker
      escalate: omp/strong
      prompt: prompts/writer.md
      tools: [read, search, edit]
    - id: tests
      role: verifier
      deps: [coder, writer]
      cmd: sh -c "$TEST_COMMAND"
    # Only the tests and settings that the approved requirements name may go.
    - id: tests-kept
      role: verifier
      deps: [coder, writer]
      inputs: [requirements.md, "coder.outputs.*", "writer.outputs.*"]
      skills: [skills/task-planning]
      cmd: python3 /opt/agent/skills/task-planning/scripts/check_tests.py kept /inputs
    - id: critic
      deps: [coder, writer]
      inputs: [requirements.md, "coder.outputs.*", "writer.outputs.*"]
      prompt: prompts/critic.md
      tools: [read, search]
    - id: summary
      deps: [coder, writer]
      inputs: [requirements.md, coder.outputs.output.md, writer.outputs.output.md]
      model: omp/worker
      prompt: prompts/summary.md
      outputs: [pull-request.md]
  deliver:
    pullRequest: true
    title: summary.outputs.pull-request.md
    body: summary.outputs.pull-request.md
    # These take the place of the default list: the definitions of CI systems, and what instructs agents and reviewers.
    protectedPaths: [
      ".github/**", ".gitea/**", ".forgejo/**", ".gitlab/**", "**/*.gitlab-ci.yml", ".circleci/**", ".buildkite/**",
      ".tekton/**", ".woodpecker/**", ".woodpecker.y*ml", ".drone.y*ml", ".travis.yml", "**/Jenkinsfile",
      "azure-pipelines.y*ml", "bitbucket-pipelines.yml", "**/CODEOWNERS", "**/AGENTS.md", "**/CLAUDE.md", ".gitmodules"]

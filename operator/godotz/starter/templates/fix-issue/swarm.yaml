# A coder fixes an issue. The tests must pass, a new test must fail without the fix, and a critic must accept the patch.
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: fix-issue
  namespace: default
spec:
  description: Fixes an issue, with a test that fails without the fix.
  env:
    # FILL IN: what runs your tests
    TEST_COMMAND: python -m pytest
    PYTHONDONTWRITEBYTECODE: "1"
  workspace:
    repository: app
    # FILL IN: what installs your dependencies, if the tests have any
    # setup: python -m venv --system-site-packages ~/.local && ~/.local/bin/pip install -r requirements.txt
  trigger:
    # A review that asks for changes, or a check that fails, gets a further commit.
    events: [{type: IssueLabeled, label: agent}, {type: ChangesRequested}, {type: CheckFailed}]
    maxFollowUps: 3
  inputSchema:
    type: object
    anyOf: [{required: [goal]}, {required: [event]}]
    properties:
      goal: {type: string, description: "What is wrong, for a run without an issue"}
      event: {type: object}
  sandbox: fix-issue
  budget: {usd: 10, tokens: 20000000, toolCalls: 1000, seconds: 14400}
  defaults: {timeoutSeconds: 3600}
  # allowSameFamily: true
  agents:
    # If the tests cannot pass here, the run ends before it has cost anything.
    - id: baseline
      skills: [skills/regression-tests]
      cmd: python3 /opt/agent/skills/regression-tests/scripts/check_tests.py before /inputs
    - id: coder
      deps: [baseline]
      # harness: claude-code
      model: omp/standard
      escalate: omp/strong
      prompt: prompts/coder.md
      skills: [skills/regression-tests]
      tools: [read, search, edit, shell]
      outputs: [summary.md]
    - id: tests
      role: verifier
      deps: [coder]
      cmd: sh -c "$TEST_COMMAND"
    # A person's review may ask for a test to go.
    - id: tests-kept
      role: verifier
      deps: [coder]
      when: "!has(input.event) || input.event.type != 'ChangesRequested'"
      skills: [skills/regression-tests]
      cmd: python3 /opt/agent/skills/regression-tests/scripts/check_tests.py kept /inputs
    # A follow-up may only tidy tests and code, which no test can tell from before.
    - id: regression-test
      role: verifier
      deps: [coder]
      when: "!has(input.event) || !input.event.isPullRequest"
      skills: [skills/regression-tests]
      cmd: python3 /opt/agent/skills/regression-tests/scripts/check_tests.py without-fix /inputs
    - id: critic
      deps: [coder]
      prompt: prompts/critic.md
      tools: [read, search]
  deliver:
    pullRequest: true
    comment: coder.outputs.summary.md
    # These take the place of the default list: the definitions of CI systems, and what instructs agents and reviewers.
    protectedPaths: [
      ".github/**", ".gitea/**", ".forgejo/**", ".gitlab/**", "**/*.gitlab-ci.yml", ".circleci/**", ".buildkite/**",
      ".tekton/**", ".woodpecker/**", ".woodpecker.y*ml", ".drone.y*ml", ".travis.yml", "**/Jenkinsfile",
      "azure-pipelines.y*ml", "bitbucket-pipelines.yml", "**/CODEOWNERS", "**/AGENTS.md", "**/CLAUDE.md", ".gitmodules"]

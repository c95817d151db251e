# Two testers each write tests for code that no test runs. A check keeps those that raise the coverage and change nothing
# but tests, and a critic chooses the one whose tests would catch more faults.
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: raise-coverage
  namespace: default
spec:
  description: Adds tests for code that has none, and changes no source.
  env:
    # FILL IN: what runs your tests and writes their coverage to the file $LCOV
    COVERAGE_COMMAND: python -m coverage run --source=. -m pytest && python -m coverage lcov -o "$LCOV"
    MIN_NEW_LINES: "10"
    COVERAGE_FILE: /tmp/coverage.data
    PYTHONDONTWRITEBYTECODE: "1"
  workspace:
    repository: app
    # FILL IN: what installs your dependencies, if the tests have any
    # setup: python -m venv --system-site-packages ~/.local && ~/.local/bin/pip install -r requirements.txt
  # schedule: "0 3 * * 1"    # each Monday
  inputSchema:
    type: object
    properties:
      goal: {type: string, default: Add tests for code that has none, description: Which code to test}
  sandbox: raise-coverage
  budget: {usd: 10, tokens: 20000000, toolCalls: 1000, seconds: 14400}
  defaults: {timeoutSeconds: 3600}
  # allowSameFamily: true
  agents:
    - id: measure
      skills: [skills/test-coverage]
      cmd: python3 /opt/agent/skills/test-coverage/scripts/coverage_gain.py measure
      outputs: [uncovered.txt, coverage-before.json]
    # With nothing left to cover, no model is called.
    - id: tester
      deps: [measure]
      inputs: [uncovered.txt]
      when: outputs.measure['uncovered.txt'] != ''
      # harness: claude-code
      model: omp/standard
      attempts: 2
      escalate: omp/strong
      prompt: prompts/tester.md
      skills: [skills/test-coverage]
      tools: [read, search, edit, shell]
      outputs: [summary.md]
    - id: coverage-rose
      role: verifier
      deps: [tester]
      inputs: [coverage-before.json, tester.outputs.changes.patch]
      skills: [skills/test-coverage]
      cmd: python3 /opt/agent/skills/test-coverage/scripts/coverage_gain.py check /inputs
    - id: tests-kept
      role: verifier
      deps: [tester]
      skills: [skills/test-coverage]
      cmd: python3 /opt/agent/skills/test-coverage/scripts/check_tests.py kept /inputs
    - id: critic
      deps: [tester]
      prompt: prompts/critic.md
      tools: [read, search]
  deliver:
    pullRequest: true
    body: tester.outputs.summary.md
    # These take the place of the default list: the definitions of CI systems, and what instructs agents and reviewers.
    protectedPaths: [
      ".github/**", ".gitea/**", ".forgejo/**", ".gitlab/**", "**/*.gitlab-ci.yml", ".circleci/**", ".buildkite/**",
      ".tekton/**", ".woodpecker/**", ".woodpecker.y*ml", ".drone.y*ml", ".travis.yml", "**/Jenkinsfile",
      "azure-pipelines.y*ml", "bitbucket-pipelines.yml", "**/CODEOWNERS", "**/AGENTS.md", "**/CLAUDE.md", ".gitmodules"]

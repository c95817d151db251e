# From a goal to a pull request with a reviewed patch that passes the tests, or a notification that says why not.
#   omc swarm run code-review --input '{"goal": "Add a password reset"}'
# `omc init --template spec-to-pull-request` writes a fuller one, with a sign-off and specialists.
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: code-review
spec:
  sandbox: coding
  budget: {usd: 5}
  workspace:
    git: {url: https://github.com/your-team/your-project.git, ref: main, secretRef: {name: repo}}
    setup: python -m venv ~/.local
  deliver: {branch: "godotz/{{run}}", pullRequest: true}
  notify: {webhookSecretRef: {name: chat}, events: [Failed, Blocked]}
  defaults: {timeoutSeconds: 1200}
  agents:
    - id: planner
      role: orchestrator
      prompt: Read the repository, and split the goal into a few tasks that touch different files.
      tools: [read, search]
      outputs: [plan.json]
      schema: {type: array, items: {type: string}, minItems: 1}
    - id: implementer
      deps: [planner]
      prompt: Carry out your task in the repository, with tests. Then say what you changed.
      tools: [read, search, edit, shell]
      maxConcurrency: 3
    - id: tests
      role: verifier
      deps: [implementer]
      cmd: python -m unittest
    - id: critic
      deps: [implementer]

# Each night, a digest of the day's commits. The Sandbox is that of examples/code-review.
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: nightly
spec:
  schedule: "0 3 * * *"
  timeZone: Europe/Berlin
  historyLimit: 7
  sandbox: coding
  budget: {usd: 0.5}
  workspace:
    git: {url: https://github.com/your-team/your-project.git, ref: main, secretRef: {name: repo}}
  notify: {webhookSecretRef: {name: chat}, events: [Succeeded, Failed, Blocked]}
  agents:
    - id: commits
      cmd: git log --since="24 hours ago" --patch
    - id: digest
      deps: [commits]
      prompt: Sum these commits up for a teammate who was away, and name any that look risky.
      outputs: [digest.md]

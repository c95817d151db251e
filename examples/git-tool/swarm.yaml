# A template: omc swarm run historian --input '{"question": "What changed last?"}'
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: historian
spec:
  sandbox: default
  budget: {usd: 1, toolCalls: 20}
  workspace:
    git: {url: https://git.example/team/project.git, ref: main}
  agents:
    - id: historian
      prompt: Answer the question from the history of the git repository in /workspace.
      tools: [git]
      outputs: [answer.md]

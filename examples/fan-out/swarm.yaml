# One question, split into topics that are researched side by side and then brought together.
#   omc swarm run examples/fan-out/swarm.yaml --input '{"question": "How should we back up Postgres?"}'
# It answers from what the models remember. For checked sources, use `omc init --template research`.
name: fan-out
budget: {usd: 2}
agents:
  - id: planner
    role: orchestrator
    prompt: Split the question into three to eight topics that can be researched apart.
    outputs: [topics.json]
    schema: {type: array, items: {type: string}, minItems: 1, maxItems: 8}
  - id: researcher
    deps: [planner]
    prompt: Write what an expert knows about your topic, as far as it bears on the question.
    maxConcurrency: 4
  - id: editor
    role: orchestrator
    deps: [researcher]
    prompt: Answer the question from the research, in one page.
    outputs: [report.md]

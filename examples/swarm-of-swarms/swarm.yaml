# Each chapter is a run of chapter.yaml, with its own critic, on this run's budget.
#   omc swarm run examples/swarm-of-swarms/swarm.yaml --input '{"subject": "On-call for beginners"}'
name: handbook
budget: {usd: 3}
agents:
  - id: planner
    role: orchestrator
    prompt: List the titles of three to five chapters for a short handbook on the subject.
    outputs: [chapters.json]
    schema: {type: array, items: {type: string}, minItems: 1, maxItems: 5}
  - id: author
    deps: [planner]
    cmd: >-
      omc swarm run chapter.yaml --input '{"book": "{{input.subject}}", "title": "{{item}}"}'
    outputs: [chapter.md]
  - id: editor
    role: orchestrator
    deps: [author]
    prompt: Join the chapters into one handbook, with a short preface.
    outputs: [handbook.md]

# A scout finds pages, and a command fetches them, so no model can make a source up. A researcher answers from them.
# Each quotation must stand in its source, and a critic must find that it bears out its claim.
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: research
  namespace: default
spec:
  description: Answers a question from sources, with a checked quotation for each claim.
  inputSchema:
    type: object
    required: [question]
    properties:
      question: {type: string, description: What to find out}
      sites:
        type: array
        items: {type: string}
        default: ["https://en.wikipedia.org"]
        description: Where to start looking. The Sandbox must allow their hosts.
      documents:
        type: [object, string]
        additionalProperties: {type: string}
        description: A text, or texts by name, to read in place of any site
  sandbox: research
  budget: {usd: 3, tokens: 5000000, toolCalls: 300, seconds: 3600}
  defaults: {timeoutSeconds: 1200}
  # allowSameFamily: true
  agents:
    # The evaluation's cases bring documents, because a trial has no network.
    - id: scout
      when: "!has(input.documents)"
      # harness: claude-code
      model: omp/standard
      prompt: prompts/scout.md
      skills: [skills/cited-research]
      tools: [read, search, shell]
      outputs: [urls.json]
      schema: {type: array, minItems: 1, maxItems: 10, items: {type: string, pattern: "^https?://"}}
    - id: collect
      deps: [scout]
      when: "true"
      skills: [skills/cited-research]
      cmd: python3 /opt/agent/skills/cited-research/scripts/sources.py collect /inputs
      outputs: [sources.txt]
    - id: researcher
      deps: [collect]
      # harness: claude-code
      model: omp/standard
      escalate: omp/strong
      prompt: prompts/researcher.md
      skills: [skills/cited-research]
      tools: [read, search]
      outputs: [answer.json]
      schema:
        type: object
        required: [answered, answer, claims, gaps]
        properties:
          answered: {type: boolean, description: Whether the sources settle the question}
          answer: {type: string, minLength: 1}
          claims:
            type: array
            maxItems: 30
            items:
              type: object
              required: [claim, source, quote]
              properties:
                claim: {type: string}
                source: {type: integer, description: The source's number}
                quote: {type: string, minLength: 15, maxLength: 600}
          gaps: {type: string, description: "Where the sources disagree, and what they leave open"}
    - id: quotations
      role: verifier
      deps: [researcher]
      inputs: [sources.txt, answer.json]
      skills: [skills/cited-research]
      cmd: python3 /opt/agent/skills/cited-research/scripts/sources.py check /inputs
    - id: critic
      deps: [researcher]
      inputs: [sources.txt, answer.json]
      prompt: prompts/critic.md
      tools: [read, search]
    - id: report
      deps: [researcher]
      inputs: [sources.txt, answer.json]
      skills: [skills/cited-research]
      cmd: python3 /opt/agent/skills/cited-research/scripts/sources.py report /inputs
      outputs: [report.md]

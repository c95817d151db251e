# A planner maps where outside input enters, auditors read those areas side by side, and a second model tries to refute
# what they find. Each finding must quote the line that it names. Nothing is posted, since an issue may be public.
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: security-audit
  namespace: default
spec:
  description: Audits a repository for vulnerabilities, each with its file, line and way of attack.
  workspace:
    repository: app
  # schedule: "0 3 * * 1"    # each Monday
  inputSchema:
    type: object
    properties:
      goal: {type: string, default: Audit the whole repository., description: "What to look at, and whom to distrust"}
  sandbox: security-audit
  budget: {usd: 15, tokens: 20000000, toolCalls: 1500, seconds: 7200}
  defaults: {timeoutSeconds: 1800, maxConcurrency: 3}
  agents:
    - id: planner
      role: orchestrator
      prompt: prompts/planner.md
      tools: [read, search]
      outputs: [areas.json]
      schema:
        type: array
        minItems: 1
        maxItems: 6
        items:
          type: object
          required: [area, paths, threats, priority]
          properties:
            area: {type: string}
            paths: {type: array, minItems: 1, items: {type: string}}
            threats: {type: string}
            priority: {type: integer, description: Higher for the more exposed}
    - id: auditor
      deps: [planner]
      # harness: claude-code
      model: omp/standard
      escalate: omp/strong
      prompt: prompts/auditor.md
      skills: [skills/security-review]
      tools: [read, search]
      outputs: [candidates.json]
      schema: &findings
        type: object
        required: [summary, findings]
        properties:
          summary: {type: string, description: "What was read, and what was not"}
          findings:
            type: array
            maxItems: 30
            items:
              type: object
              required: [title, severity, path, line, code, attack, fix]
              properties:
                title: {type: string}
                severity: {enum: [critical, high, medium, low]}
                path: {type: string, description: From the repository's root}
                line: {type: integer, minimum: 1}
                code: {type: string, minLength: 1, description: "The text of that line, or a part of it"}
                attack: {type: string, description: "Who can do what, and how their input gets to this line"}
                fix: {type: string}
    # With {{item}} it judges each area by itself, so only an area with a false place is read again.
    - id: candidates-exist
      role: verifier
      deps: [auditor]
      skills: [skills/security-review]
      cmd: |
        echo {{item}}
        python3 /opt/agent/skills/security-review/scripts/findings.py check /inputs/auditor
    - id: triage
      deps: [auditor]
      model: omp/arbiter
      prompt: prompts/triage.md
      skills: [skills/security-review]
      tools: [read, search]
      outputs: [findings.json]
      schema: *findings
    - id: findings-exist
      role: verifier
      deps: [triage]
      skills: [skills/security-review]
      cmd: python3 /opt/agent/skills/security-review/scripts/findings.py check /inputs/triage
    - id: report
      deps: [triage]
      skills: [skills/security-review]
      cmd: python3 /opt/agent/skills/security-review/scripts/findings.py report /inputs/triage
      outputs: [security-audit.md]

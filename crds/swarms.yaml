# Generated from operator/godotz/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: swarms.godotz.ai
spec:
  group: godotz.ai
  names:
    categories:
    - godotz
    kind: Swarm
    plural: swarms
    singular: swarm
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.lastRun.name
      name: Last run
      type: string
    - jsonPath: .status.lastRun.phase
      name: Phase
      type: string
    - jsonPath: .status.lastRun.costUSD
      name: Cost
      type: number
    - jsonPath: .spec.description
      name: Description
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A graph of agents with a budget. Each execution of it is a SwarmRun.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                maxLength: 52
                type: string
            type: object
          spec:
            description: The agents, their input and their limits.
            properties:
              agents:
                description: The graph. An agent starts as soon as its deps have finished.
                items:
                  properties:
                    allowSameFamily:
                      description: Lets this critic share a model family with what it reviews.
                      type: boolean
                    approval:
                      description: 'Makes this a sign-off: a step with no model that waits for a person, who sees
                        its inputs and the run''s patch.'
                      properties:
                        message:
                          description: 'The question, with the placeholders of cmd. Absent: whether the run may
                            go on.'
                          maxLength: 2000
                          minLength: 1
                          type: string
                        signed:
                          description: Counts an answer, yes or no, only if a trusted signer has signed it, with
                            `omc swarm approve --key` or `deny --key`.
                          type: boolean
                        timeout:
                          description: 'How long to wait for the answer, 30d at most. Then the agent fails as Denied.
                            Default: "30d".'
                          maxLength: 32
                          pattern: ^(([0-9]{1,6}(ms|s|m|h|d))+)$
                          type: string
                      type: object
                    attempts:
                      description: 'How many independent tries each task gets. Its reviewers choose the one whose
                        outputs and edits go on. Default: 1.'
                      maximum: 16
                      minimum: 1
                      type: integer
                    cmd:
                      description: A shell command to run in the Sandbox, in place of a model call. {{input.KEY}},
                        {{outputs.NAME}}, {{item}} and {{run}} stand for values, which stay text. A path, as in
                        {{input.event.labels[0]}}, names a part of one.
                      maxLength: 100000
                      minLength: 1
                      type: string
                    continueOnError:
                      description: Lets the run go on without the outputs and edits of this agent, or of its work
                        item, if that fails. It never catches the budget, the policy or a cancel.
                      type: boolean
                    deps:
                      description: Agents that must finish first.
                      items:
                        maxLength: 63
                        pattern: ^([A-Za-z0-9][-A-Za-z0-9_]*)$
                        type: string
                      maxItems: 256
                      type: array
                    description:
                      description: 'What the agent is good at. If it takes an orchestrator''s list, this makes it
                        a specialist: the orchestrator is told this, and the agent takes only the items that are
                        for it.'
                      maxLength: 1024
                      minLength: 1
                      type: string
                    env:
                      additionalProperties:
                        type: string
                      description: Variables for cmd or the harness, on top of the Swarm's.
                      maxProperties: 256
                      type: object
                    escalate:
                      description: The route for the next try after a rejection, a failed verifier or an invalid
                        output.
                      maxLength: 253
                      pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                      type: string
                    forEach:
                      description: A CEL expression that gives a list. The agent runs once for each of its work
                        items.
                      maxLength: 4000
                      minLength: 1
                      type: string
                    harness:
                      description: 'The coding agent that does the work, in the Sandbox: claude-code, codex, opencode,
                        gemini, pi or omp. NAME@VERSION pins a version. With acp, cmd starts any program that speaks
                        the Agent Client Protocol.'
                      maxLength: 100
                      pattern: ^((claude-code|codex|opencode|gemini|pi|omp)(@[0-9]+[.][0-9]+[.][0-9]+(-[-0-9A-Za-z.]+)?)?|acp)$
                      type: string
                    id:
                      description: The name that deps, inputs and outputs know it by.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9][-A-Za-z0-9_]*)$
                      type: string
                    input:
                      description: 'The input of that Swarm, with the placeholders of cmd in its strings. Absent:
                        this run''s input, the agent''s inputs and its work item.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    inputFrom:
                      description: Takes that Swarm's input whole from item, input.KEY or outputs.NAME.
                      maxLength: 300
                      pattern: ^(item|input|(item|input)\.[-A-Za-z0-9_.]+|outputs\.[-A-Za-z0-9_./]+)$
                      type: string
                    inputs:
                      description: 'Outputs of earlier agents, as <file> or <agent>.outputs.<file>, with globs.
                        Absent: all outputs of its deps.'
                      items:
                        maxLength: 300
                        minLength: 1
                        type: string
                      maxItems: 256
                      type: array
                    isolation:
                      description: Overrides defaults.isolation.
                      enum:
                      - rcopy
                      - shared
                      - none
                      type: string
                    maxConcurrency:
                      description: Overrides defaults.maxConcurrency.
                      maximum: 1000
                      minimum: 1
                      type: integer
                    maxRounds:
                      description: Overrides the Swarm's maxRounds for the work that this agent reviews.
                      maximum: 20
                      minimum: 0
                      type: integer
                    model:
                      description: A route's alias, or the bare name of a model that a route serves.
                      maxLength: 253
                      pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                      type: string
                    needsApproval:
                      description: Those of its tools, or of their functions as <tool>/<function>, for which each
                        call waits for a person. For a harness, also shell and edit.
                      items:
                        maxLength: 300
                        type: string
                      maxItems: 64
                      type: array
                    outputs:
                      description: 'The file that the reply becomes, or the files that cmd writes in its workspace;
                        a .json file must parse. Absent: output.md, which for cmd is what it prints, or approval.json
                        for a sign-off.'
                      items:
                        maxLength: 200
                        pattern: ^([A-Za-z0-9_][-A-Za-z0-9._]*(/[A-Za-z0-9_][-A-Za-z0-9._]*)*)$
                        type: string
                      maxItems: 64
                      type: array
                    placement:
                      description: Overrides defaults.placement.
                      properties:
                        role:
                          description: Only workers that were started with this role.
                          maxLength: 48
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                          type: string
                        system:
                          description: Only workers on this platform.
                          enum:
                          - x86_64-linux
                          - aarch64-linux
                          - aarch64-darwin
                          - x86_64-darwin
                          type: string
                      type: object
                    plan:
                      description: A JSON array of work items, as text. It is this orchestrator's output, in place
                        of a model call. `omc swarm promote` writes it.
                      minLength: 1
                      type: string
                    prompt:
                      description: 'The system prompt, or the path of a .md or .txt file that GitSource and omc
                        read beside the YAML. {{input.PATH}} stands for a value, which is quoted. Absent: the role''s
                        own prompt.'
                      minLength: 1
                      type: string
                    promptFrom:
                      description: The system prompt from a ConfigMap, which is the way under Flux and Argo CD.
                      properties:
                        digest:
                          description: Pins the text. Required where Swarms must be signed, because a ConfigMap
                            is not.
                          maxLength: 71
                          pattern: ^(sha256:[0-9a-f]{64})$
                          type: string
                        key:
                          description: 'Key within the ConfigMap. Absent: its only key.'
                          maxLength: 253
                          pattern: ^([-._a-zA-Z0-9]+)$
                          type: string
                        name:
                          description: Name of a ConfigMap in the Swarm's namespace.
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                          type: string
                      required:
                      - name
                      type: object
                    quorum:
                      description: 'How many of the critics that review the same work must accept it. Absent: more
                        than half.'
                      maximum: 256
                      minimum: 1
                      type: integer
                    repeat:
                      description: Runs each task again, with its last result and edits, until an expression holds.
                      properties:
                        max:
                          description: 'The most rounds, the first included. If until is still false then, the agent
                            fails as RepeatLimit. Default: 3.'
                          maximum: 1000
                          minimum: 1
                          type: integer
                        until:
                          description: A CEL expression that is evaluated after each round. In it, the agent's own
                            id in outputs stands for what that round made.
                          maxLength: 4000
                          minLength: 1
                          type: string
                      required:
                      - until
                      type: object
                    retries:
                      description: 'How many further tries a task gets after it has failed. Default: 0.'
                      maximum: 20
                      minimum: 0
                      type: integer
                    role:
                      description: 'What the agent is for. Absent: the id if that is a role''s name, else worker.'
                      enum:
                      - orchestrator
                      - worker
                      - critic
                      - arbiter
                      - verifier
                      type: string
                    schema:
                      description: A JSON Schema that the .json output must match.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    secrets:
                      description: Secrets for cmd or the harness, on top of the Swarm's.
                      items:
                        maxLength: 128
                        pattern: ^([A-Za-z_][A-Za-z0-9_]*)$
                        type: string
                      maxItems: 64
                      type: array
                    skills:
                      description: Names of Skills, in which * stands for any text, or paths of folders with a SKILL.md,
                        which GitSource and omc read beside the YAML. The prompt has only their names and descriptions.
                        A ConfigMap goes before a Skill of its name, and is refused where Swarms must be signed.
                        Its texts are added to the prompt, unless it has a SKILL.md for a harness.
                      items:
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|[-a-z0-9.]*\*[-a-z0-9.*]*|[^/\\\n]+/[^\\\n]*)$
                        type: string
                      maxItems: 1024
                      type: array
                    slice:
                      description: Takes work items [slice::n], where n agents share the list.
                      maximum: 255
                      minimum: 0
                      type: integer
                    swarm:
                      description: A Swarm of the same namespace to run in place of a model call, within this run's
                        budget and Sandbox.
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                      type: string
                    timeoutSeconds:
                      description: 'Overrides defaults.timeoutSeconds, which a child swarm does not inherit. For
                        a harness, if neither is set: budget.seconds.'
                      maximum: 2592000
                      minimum: 1
                      type: integer
                    tools:
                      description: 'What the model may call: read, search, edit, shell, code_graph, ask_user, propose_mutation,
                        memory_recall, memory_remember, vault_search and vault_write, and Tools in the Swarm''s
                        namespace. A harness has its own read, search, edit and shell. If any of those four is listed,
                        it may edit or use the shell only if that is listed.'
                      items:
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|code_graph|propose_mutation|memory_recall|memory_remember|vault_search|vault_write|ask_user)$
                        type: string
                      maxItems: 64
                      type: array
                    when:
                      description: 'A CEL expression over input, item, agents and outputs. If it is false, the agent
                        or that work item is Skipped. Absent: the agent is skipped if all its deps were.'
                      maxLength: 4000
                      minLength: 1
                      type: string
                  required:
                  - id
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .promptFrom
                    message: an agent has one prompt; keep either prompt or promptFrom
                    rule: '!(has(self.prompt) && has(self.promptFrom))'
                  - fieldPath: .outputs
                    message: a model's reply becomes one file; declare one output, or split the agent
                    rule: has(self.cmd) && !has(self.harness) || has(self.swarm) || !has(self.outputs) || size(self.outputs)
                      <= 1
                  - fieldPath: .tools
                    message: tools are for a model, and cmd runs in place of one; keep either
                    rule: '!(has(self.cmd) && !has(self.harness) && has(self.tools) && size(self.tools) > 0)'
                  - fieldPath: .harness
                    message: 'no such harness; choose from: claude-code, codex, opencode, gemini, pi, omp, acp'
                    rule: '!has(self.harness) || self.harness.matches(''^(claude-code|codex|opencode|gemini|pi|omp|acp)(@|$)'')'
                  - fieldPath: .harness
                    message: 'harness: acp needs a cmd that starts the program, and no other harness takes one'
                    rule: '!has(self.harness) || has(self.cmd) == (self.harness == ''acp'')'
                  - fieldPath: .harness
                    message: a child swarm or a sign-off does no work itself; move harness to another agent
                    rule: '!has(self.harness) || !(has(self.swarm) || has(self.approval))'
                  - fieldPath: .swarm
                    message: a child swarm has agents of its own; remove cmd, tools, model and the prompt here
                    rule: '!has(self.swarm) || !(has(self.cmd) || has(self.model) || has(self.prompt) || has(self.promptFrom)
                      || has(self.tools) && size(self.tools) > 0)'
                  - fieldPath: .input
                    message: input and inputFrom are for a child swarm, which takes one of them; did you mean inputs?
                    rule: 'has(self.swarm) ? !(has(self.input) && has(self.inputFrom)) : !(has(self.input) || has(self.inputFrom))'
                  - fieldPath: .approval
                    message: a sign-off only waits for a person; move cmd, swarm, tools, model and the prompt to
                      an agent after it
                    rule: '!has(self.approval) || !(has(self.cmd) || has(self.swarm) || has(self.model) || has(self.prompt)
                      || has(self.promptFrom) || has(self.tools) && size(self.tools) > 0)'
                  - fieldPath: .approval
                    message: a person's answer stands; remove retries and repeat from the sign-off
                    rule: '!has(self.approval) || !(has(self.repeat) || has(self.retries) && self.retries > 0)'
                  - fieldPath: .approval
                    message: a sign-off neither works nor reviews, and its output is approval.json; remove role,
                      outputs and schema
                    rule: '!has(self.approval) || !(has(self.role) || has(self.schema) || has(self.outputs) && size(self.outputs)
                      > 0)'
                  - fieldPath: .slice
                    message: slice shares an orchestrator's list, and forEach gives the agent one of its own; keep
                      either
                    rule: '!(has(self.forEach) && has(self.slice))'
                  - fieldPath: .forEach
                    message: 'a critic, verifier or arbiter gets the items of the work that it reviews; move forEach
                      to that work, or set role: worker'
                    rule: '!has(self.forEach) || !(!has(self.approval) && (has(self.role) ? self.role : self.id)
                      in [''critic'', ''verifier'', ''arbiter''])'
                  - fieldPath: .repeat
                    message: 'a critic, verifier or arbiter runs once in each round of its review; use maxRounds
                      in place of repeat, or set role: worker'
                    rule: '!has(self.repeat) || !(!has(self.approval) && (has(self.role) ? self.role : self.id)
                      in [''critic'', ''verifier'', ''arbiter''])'
                maxItems: 256
                minItems: 1
                type: array
              allowSameFamily:
                description: Lets every critic share a model family with what it reviews, for teams with one provider.
                type: boolean
              budget:
                description: Ceilings for each run.
                properties:
                  seconds:
                    description: 'Time from start to end, without the waits for an approval. With a harness, the
                      default is 14,400. Default: 3600.'
                    maximum: 2592000
                    minimum: 1
                    type: integer
                  tokens:
                    description: 'Input and output tokens together, without those read from a provider''s prompt
                      cache. With a harness, the default is 20,000,000. Default: 2000000.'
                    maximum: 1000000000000
                    minimum: 1
                    type: integer
                  toolCalls:
                    description: 'Calls of tools by all agents together. With a harness, the default is 5,000. Default:
                      500.'
                    maximum: 100000
                    minimum: 0
                    type: integer
                  usd:
                    description: 'US dollars, within the key''s own budget. Default: 5.'
                    maximum: 1000000
                    minimum: 0
                    type: number
                type: object
              defaults:
                description: What agents inherit.
                properties:
                  isolation:
                    description: 'The isolation mode. Any but rcopy needs a Sandbox that permits it. Default: "rcopy".'
                    enum:
                    - rcopy
                    - shared
                    - none
                    type: string
                  maxConcurrency:
                    description: 'How many work items one agent handles at once. Default: 4.'
                    maximum: 1000
                    minimum: 1
                    type: integer
                  model:
                    description: 'The model of agents that name none. Absent: omp/<role>.'
                    maxLength: 253
                    pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                    type: string
                  placement:
                    description: 'Which workers take the agents. Absent: any.'
                    properties:
                      role:
                        description: Only workers that were started with this role.
                        maxLength: 48
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                        type: string
                      system:
                        description: Only workers on this platform.
                        enum:
                        - x86_64-linux
                        - aarch64-linux
                        - aarch64-darwin
                        - x86_64-darwin
                        type: string
                    type: object
                  timeoutSeconds:
                    description: 'How long one try of an agent may take for one work item, the waits for a provider
                      included. Default: 300.'
                    maximum: 2592000
                    minimum: 1
                    type: integer
                type: object
              deliver:
                description: 'What becomes of a run that has succeeded: a branch with its edits, a pull request,
                  comments and labels.'
                properties:
                  apiURL:
                    description: 'Absent: the forge''s usual place on the repository''s host.'
                    maxLength: 2048
                    pattern: ^(https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/[^\s#]*)?)$
                    type: string
                  base:
                    description: 'The branch that the pull request is for. Absent: the one that the run worked on.'
                    maxLength: 255
                    pattern: ^([A-Za-z0-9_][-A-Za-z0-9._/+@#]*)$
                    type: string
                  body:
                    description: 'The output that says in the pull request what changed and why. Absent: that of
                      the last agent that edits.'
                    maxLength: 400
                    pattern: ^([-A-Za-z0-9_]+[.]outputs[.]\S+)$
                    type: string
                  branch:
                    description: 'A new branch for the run''s edits. {{run}} stands for the run''s name. A run that
                      an event on a pull request has started adds a commit to that one''s branch instead. Default:
                      "godotz/{{run}}".'
                    maxLength: 200
                    pattern: ^(([A-Za-z0-9_]|[{][{]run[}][}])([-A-Za-z0-9._/]|[{][{]run[}][}])*)$
                    type: string
                  comment:
                    description: The output to post on the event's issue or pull request, or else on the pull request
                      that the run opens.
                    maxLength: 400
                    pattern: ^([-A-Za-z0-9_]+[.]outputs[.]\S+)$
                    type: string
                  draft:
                    description: Opens the pull request as a draft.
                    type: boolean
                  forge:
                    description: Whose API that is, for workspace.git. It is known for the same hosts as a Repository's.
                    enum:
                    - github
                    - gitlab
                    - gitea
                    type: string
                  labels:
                    description: Labels to add in the same place.
                    properties:
                      allow:
                        description: Those that may be added. Any other is left out.
                        items:
                          maxLength: 255
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      from:
                        description: An output that is a JSON list of labels.
                        maxLength: 400
                        pattern: ^([-A-Za-z0-9_]+[.]outputs[.]\S+)$
                        type: string
                    required:
                    - from
                    - allow
                    type: object
                  protectedPaths:
                    description: 'Globs, as in git. Edits that touch one are not delivered. Absent: with workspace.repository,
                      the definitions of the usual CI systems.'
                    items:
                      maxLength: 1024
                      pattern: ^([^/\n][^\n]*)$
                      type: string
                    maxItems: 100
                    type: array
                  pullRequest:
                    description: Also opens a pull request, with the token or the GitHub App of the repository's
                      Secret.
                    type: boolean
                  review:
                    description: A JSON output with comments on lines of the pull request. It never approves, and
                      never asks for changes.
                    maxLength: 400
                    pattern: ^([-A-Za-z0-9_]+[.]outputs[.]\S+)$
                    type: string
                  title:
                    description: 'The output whose first line is the title of the commit and the pull request. Absent:
                      the issue''s title, or the input''s goal.'
                    maxLength: 400
                    pattern: ^([-A-Za-z0-9_]+[.]outputs[.]\S+)$
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .body
                  message: 'body is about a pull request; add pullRequest: true, or remove body'
                  rule: '!has(self.body) || has(self.pullRequest) && self.pullRequest'
                - fieldPath: .draft
                  message: 'draft is about a pull request; add pullRequest: true, or remove draft'
                  rule: '!has(self.draft) || has(self.pullRequest) && self.pullRequest'
                - fieldPath: .base
                  message: 'base is about a pull request; add pullRequest: true, or remove base'
                  rule: '!has(self.base) || has(self.pullRequest) && self.pullRequest'
              description:
                description: What the Swarm does, for people who list Swarms or start a run.
                maxLength: 1024
                minLength: 1
                type: string
              env:
                additionalProperties:
                  type: string
                description: Variables for every cmd. Agents inherit nothing from the host.
                maxProperties: 256
                type: object
              evaluation:
                description: The benchmark by which Mutations of the Swarm, its prompts and its routes are measured.
                properties:
                  agent:
                    description: 'Whose first output is scored. Absent: the last worker or orchestrator in agents.'
                    maxLength: 63
                    type: string
                  budget:
                    description: A verification that runs out of it is Inconclusive.
                    properties:
                      usd:
                        description: 'US dollars for all runs of one Mutation or one `omc eval` command, within
                          the key''s own budget. Default: 5.'
                        maximum: 1000000
                        minimum: 0
                        type: number
                    type: object
                  cases:
                    description: Each is run once with the Swarm as it is, and once as a Mutation would have it.
                    items:
                      properties:
                        env:
                          additionalProperties:
                            type: string
                          description: Replaces keys of the Swarm's env, such as a test command that does not suit
                            the case's files.
                          maxProperties: 256
                          type: object
                        expect:
                          description: How the output is scored.
                          properties:
                            cmd:
                              description: This command exits with 0. It runs in the Sandbox, on the edited workspace,
                                with the output as its input.
                              maxLength: 100000
                              minLength: 1
                              type: string
                            contains:
                              description: The output has this in it.
                              maxLength: 100000
                              minLength: 1
                              type: string
                            exact:
                              description: The output is this, but for white space around it.
                              maxLength: 100000
                              type: string
                            judge:
                              description: A rubric by which judgeModel scores the output from 0 to 1.
                              maxLength: 100000
                              minLength: 1
                              type: string
                            regex:
                              description: The output has a match of this Python regular expression.
                              maxLength: 2000
                              minLength: 1
                              type: string
                            schema:
                              description: The output is JSON that matches this JSON Schema.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-validations:
                          - message: a case has one scorer; set exactly one of exact, contains, regex, schema, cmd,
                              judge
                            rule: '[has(self.exact), has(self.contains), has(self.regex), has(self.schema), has(self.cmd),
                              has(self.judge)].exists_one(x, x)'
                        heldOut:
                          description: No proposer sees it. If there are such cases, the gain is measured on them.
                          type: boolean
                        input:
                          description: Replaces keys of the Swarm's input. Its key event stands for the forge's
                            event or the trigger's message.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: 'What commands and reports call it. Absent: its number, counted from 0.'
                          maxLength: 63
                          pattern: ^([a-z]([-a-z0-9]*[a-z0-9])?)$
                          type: string
                        workspace:
                          description: 'What its agents find in /workspace. Absent: the Swarm''s workspace, as it
                            is when the case runs.'
                          properties:
                            baseCommit:
                              description: 'For a pull request whose head is commit: where its base branch was.
                                That is origin/<input.event.base>.'
                              maxLength: 40
                              pattern: ^([0-9a-f]{40})$
                              type: string
                            changes:
                              additionalProperties:
                                type: string
                              description: 'For a pull request: the files that it adds or replaces, as a second
                                commit. origin/<input.event.base> has the first.'
                              maxProperties: 100
                              type: object
                            commit:
                              description: The commit of the Swarm's repository to work on.
                              maxLength: 40
                              pattern: ^([0-9a-f]{40})$
                              type: string
                            files:
                              additionalProperties:
                                type: string
                              description: 'Texts by their paths, in place of the Swarm''s repository, set-up and
                                services. One that starts with #! is executable.'
                              maxProperties: 100
                              type: object
                            setup:
                              description: A shell command in place of the Swarm's workspace.setup.
                              maxLength: 100000
                              minLength: 1
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: a case's workspace is a commit or some files; set exactly one of commit and
                              files
                            rule: has(self.commit) != has(self.files)
                          - fieldPath: .baseCommit
                            message: baseCommit goes with commit; add that, or remove baseCommit
                            rule: '!has(self.baseCommit) || has(self.commit)'
                          - fieldPath: .changes
                            message: changes go on top of files; add those, or remove changes
                            rule: '!has(self.changes) || has(self.files)'
                      required:
                      - input
                      - expect
                      type: object
                    maxItems: 200
                    minItems: 1
                    type: array
                  judgeModel:
                    description: 'For cases with a judge. It must be of another family than the agents. Default:
                      "omp/critic".'
                    maxLength: 253
                    pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                    type: string
                  maxConcurrency:
                    description: 'How many cases are under way at once. Default: 2.'
                    maximum: 32
                    minimum: 1
                    type: integer
                required:
                - cases
                type: object
              expose:
                description: Offers it to other agents over MCP, A2A and AG-UI, with its description and inputSchema.
                  A caller still needs the right to start runs.
                type: boolean
              failFast:
                description: 'If false, the branches and work items that do not need a failed agent finish. The
                  run still fails. Default: true.'
                type: boolean
              failedRunsHistoryLimit:
                description: 'How many failed ones to keep beside those. Absent: as many as historyLimit.'
                maximum: 1000
                minimum: 1
                type: integer
              historyLimit:
                description: 'How many succeeded or cancelled runs to keep, with their files, of those that the
                  Swarm started itself. Default: 10.'
                maximum: 1000
                minimum: 1
                type: integer
              input:
                description: What the agents are to work on. With it the Swarm runs once per change of its spec;
                  without it the Swarm is a template for SwarmRuns.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              inputSchema:
                description: A JSON Schema for a run's input, whose defaults are filled in. A run whose input does
                  not match fails as InvalidInput before anything is spent.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              maxDepth:
                description: 'How many levels of child swarms there may be below a run. Default: 3.'
                maximum: 8
                minimum: 0
                type: integer
              maxRounds:
                description: 'How often work may be sent back by its critics and verifiers. Default: 2.'
                maximum: 20
                minimum: 0
                type: integer
              memory:
                description: Lets its agents recall, and use the memory tools, within the namespace. Each run goes
                  into the daily recap.
                properties:
                  embeddingModel:
                    description: 'A route for embeddings, so that a paraphrase matches. Absent: only words match.'
                    maxLength: 253
                    pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                    type: string
                  halfLife:
                    description: 'What its agents remember fades by half in this time, unless it is recalled. Default:
                      "30d".'
                    maxLength: 32
                    pattern: ^(([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  minRelevance:
                    description: 'Matches below this are left out. Default: 0.2.'
                    maximum: 1
                    minimum: 0
                    type: number
                  project:
                    description: 'Its folder in the vault. Absent: the Swarm''s name.'
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                    type: string
                  top:
                    description: 'How many of the best matches enter each agent''s prompt, as data. Default: 5.'
                    maximum: 50
                    minimum: 0
                    type: integer
                type: object
              name:
                description: Name of a bare swarm file's Swarm. In a manifest it must equal metadata.name.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              notify:
                description: Calls a webhook when a run ends or the Swarm is blocked.
                properties:
                  events:
                    description: 'What to tell. Blocked is for the Swarm, and for a run that the policy has stopped.
                      Default: ["Failed", "Blocked", "AwaitingApproval"].'
                    items:
                      enum:
                      - Succeeded
                      - Failed
                      - Cancelled
                      - Blocked
                      - AwaitingApproval
                      type: string
                    maxItems: 5
                    type: array
                  webhookSecretRef:
                    description: A Secret in the Swarm's namespace, whose key url is a webhook such as Slack's.
                    properties:
                      name:
                        description: Name of the Secret. Its annotation godotz.ai/allow-hosts must list the repository's
                          host.
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - webhookSecretRef
                type: object
              overlap:
                description: 'What the schedule does when its last run is still under way. Queue keeps one run waiting.
                  Default: "Skip".'
                enum:
                - Skip
                - Queue
                - Replace
                - Allow
                type: string
              revoked:
                description: Retires a signed object for good, when it is signed with a higher serial.
                type: boolean
              sandbox:
                description: 'The Sandbox that cmd and tools run under. The Swarm is Blocked until it is signed.
                  Absent: with workspace.repository, the one named default.'
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              schedule:
                description: 'Runs it at these times, and not on each change: five cron fields, @daily and the like,
                  or @every 90m.'
                maxLength: 200
                pattern: ^(([-0-9A-Za-z*,/?]+ +){4}[-0-9A-Za-z*,/?]+|@(hourly|daily|weekly|monthly|yearly)|@every
                  [1-9][0-9]*[smhd])$
                type: string
              secrets:
                description: Keys of Secrets in the Swarm's namespace that every cmd gets as variables, if the Sandbox
                  permits them. Under the name of a provider's key, such as ANTHROPIC_API_KEY, it gets the run's
                  key.
                items:
                  maxLength: 128
                  pattern: ^([A-Za-z_][A-Za-z0-9_]*)$
                  type: string
                maxItems: 64
                type: array
              serial:
                description: Version of a signed spec. It only rises, so that an old signed file cannot be replayed.
                maximum: 9007199254740991
                minimum: 0
                type: integer
              skillFolders:
                description: The files of the folders that agents name in skills. GitSource and omc fill it in.
                items:
                  properties:
                    binaryFiles:
                      additionalProperties:
                        type: string
                      description: The files that are not text, in base64.
                      maxProperties: 256
                      type: object
                    files:
                      additionalProperties:
                        type: string
                      description: SKILL.md and the other texts, by their paths in the folder.
                      maxProperties: 256
                      type: object
                    path:
                      description: As it is written in an agent's skills.
                      maxLength: 253
                      pattern: ^([^/\\\n]+/[^\\\n]*)$
                      type: string
                  required:
                  - path
                  - files
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .files
                    message: a skill needs a SKILL.md; add it as text
                    rule: '''SKILL.md'' in self.files'
                maxItems: 64
                type: array
              suspend:
                description: Starts no run. Runs under way go on.
                type: boolean
              timeZone:
                description: 'The schedule''s, such as Europe/Berlin. Default: "UTC".'
                maxLength: 64
                minLength: 1
                type: string
              trigger:
                description: Runs it once for each message or event of a forge, and not on each change. That is
                  the input's key event.
                properties:
                  events:
                    description: So does each of these on the Repository that workspace.repository names.
                    items:
                      properties:
                        command:
                          description: 'The word that a line of a Comment must begin with. Absent: any comment.'
                          maxLength: 100
                          pattern: ^(\S+)$
                          type: string
                        label:
                          description: 'Of IssueLabeled and PullRequestLabeled, the label that was added. Of other
                            types, one that the issue or pull request must have. Absent: any.'
                          maxLength: 255
                          minLength: 1
                          type: string
                        type:
                          description: ChangesRequested and CheckFailed count only on pull requests that this Swarm
                            has opened.
                          enum:
                          - IssueOpened
                          - IssueLabeled
                          - PullRequestOpened
                          - PullRequestUpdated
                          - PullRequestLabeled
                          - Comment
                          - ChangesRequested
                          - CheckFailed
                          type: string
                      required:
                      - type
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .command
                        message: only a Comment has a command; remove it, or set type to Comment
                        rule: '!has(self.command) || self.type == ''Comment'''
                    maxItems: 32
                    minItems: 1
                    type: array
                  maxFollowUps:
                    description: 'How many runs checks, reviews and bots may start on one pull request since a person
                      last acted on it. Default: 5.'
                    maximum: 100
                    minimum: 0
                    type: integer
                  permission:
                    description: 'The least that the forge must give an event''s actor. Comments of people with
                      less reach no agent. Default: "Write".'
                    enum:
                    - Read
                    - Write
                    type: string
                  statusComment:
                    description: 'Keeps one comment on the issue or pull request up to date with the state and the
                      cost. If false, only a failure or a refusal is told there. Default: true.'
                    type: boolean
                  subject:
                    description: Each message on the NATS subject godotz.triggers.<namespace>.<subject> starts a
                      run.
                    maxLength: 200
                    pattern: ^([-A-Za-z0-9_]+([.][-A-Za-z0-9_]+)*)$
                    type: string
                  webhookSecretRef:
                    description: So does each POST to /hooks/swarms/<namespace>/<name> that is signed with this
                      Secret's key token.
                    properties:
                      name:
                        description: Name of the Secret. Its annotation godotz.ai/allow-hosts must list the repository's
                          host.
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                        type: string
                    required:
                    - name
                    type: object
                  when:
                    description: A CEL expression on input, whose key event is the event or the message. If it is
                      false, no run starts.
                    maxLength: 4096
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: a trigger needs events, a subject or a webhookSecretRef
                  rule: has(self.events) || has(self.subject) || has(self.webhookSecretRef)
                - fieldPath: .permission
                  message: permission is about a forge's events; add events, or remove permission
                  rule: '!has(self.permission) || has(self.events)'
                - fieldPath: .maxFollowUps
                  message: maxFollowUps is about a forge's events; add events, or remove maxFollowUps
                  rule: '!has(self.maxFollowUps) || has(self.events)'
                - fieldPath: .statusComment
                  message: statusComment is about a forge's events; add events, or remove statusComment
                  rule: '!has(self.statusComment) || has(self.events)'
              ttlSecondsAfterFinished:
                description: 'How long after its end a run that was started by hand is deleted, with its files.
                  Absent: never.'
                maximum: 2147483647
                minimum: 0
                type: integer
              version:
                description: Version of the swarm file format.
                enum:
                - '1'
                type: string
              virtualKey:
                description: 'The VirtualKey, in the same namespace, that pays for the runs. Default: "default".'
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              workspace:
                description: What cmd and tools find in /workspace. An agent's edits there become its output changes.patch.
                properties:
                  depth:
                    description: 'How many commits of history to fetch. 0 fetches all of them, with their tags.
                      Default: 50.'
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  git:
                    description: 'Fetched once, when a run starts. Absent: the workspace holds only what setup makes.'
                    properties:
                      ref:
                        description: 'A branch, a tag or a full commit id. Default: "main".'
                        maxLength: 255
                        pattern: ^([A-Za-z0-9_][-A-Za-z0-9._/+@#]*)$
                        type: string
                      secretRef:
                        description: Credentials in the Swarm's namespace, as for a GitSource. No agent or worker
                          sees them.
                        properties:
                          name:
                            description: Name of the Secret. Its annotation godotz.ai/allow-hosts must list the
                              repository's host.
                            maxLength: 253
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: The repository, over HTTPS or SSH. A path works only in the trust domain `local`.
                        maxLength: 2048
                        pattern: ^((https?://|ssh://([A-Za-z0-9_][-A-Za-z0-9._]*@)?)([A-Za-z0-9][-A-Za-z0-9._]*|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?/\S+|([A-Za-z0-9_][-A-Za-z0-9._]*@)?([A-Za-z0-9][-A-Za-z0-9._]*|\[[0-9A-Fa-f:.]+\]):([^\s:/]|/[^\s/])\S*|(file://)?/[^\n]+)$
                        type: string
                    required:
                    - url
                    type: object
                  lfs:
                    description: 'Whether files in Git LFS have their content, or are pointers. Absent: they have
                      it if it can be fetched.'
                    type: boolean
                  ref:
                    description: A branch, a tag or a full commit id, in place of git.ref or the Repository's default
                      branch. An event on a pull request runs on that one's head.
                    maxLength: 255
                    pattern: ^([A-Za-z0-9_][-A-Za-z0-9._/+@#]*)$
                    type: string
                  repository:
                    description: A Repository in the Swarm's namespace, in place of git.
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                  services:
                    description: Servers that start, in this order, in the sandbox of each command, shell tool call
                      and session.
                    items:
                      properties:
                        cmd:
                          description: A shell command that starts it, in /workspace. $SERVICE_DATA is an empty
                            folder for its files.
                          maxLength: 100000
                          minLength: 1
                          type: string
                        data:
                          description: Files and folders that it writes in the workspace, which no patch includes.
                          items:
                            maxLength: 1024
                            pattern: ^([^/\n][^\n]*)$
                            type: string
                          maxItems: 64
                          type: array
                        name:
                          description: What messages call it.
                          maxLength: 63
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                          type: string
                        port:
                          description: The command starts once the service listens on this TCP port.
                          maximum: 65535
                          minimum: 1024
                          type: integer
                        ready:
                          description: A shell command, such as pg_isready, that must also have succeeded by then.
                          maxLength: 100000
                          minLength: 1
                          type: string
                        timeoutSeconds:
                          description: 'How long it may take to get there. Default: 60.'
                          maximum: 3600
                          minimum: 1
                          type: integer
                      required:
                      - name
                      - cmd
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .port
                        message: the sandbox's proxy and gateway have the ports 3128 and 4000; choose another
                        rule: '!has(self.port) || self.port != 3128 && self.port != 4000'
                    maxItems: 16
                    type: array
                  setup:
                    description: A shell command that prepares the workspace and the home folder, in the Sandbox.
                      Each worker runs it once for a commit, or once for a setupKey.
                    maxLength: 100000
                    minLength: 1
                    type: string
                  setupKey:
                    description: Files, folders or globs of the repository. A set-up is reused for other commits
                      until one of them changes.
                    items:
                      maxLength: 1024
                      pattern: ^([^/\n][^\n]*)$
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                  submodules:
                    description: Also fetches the submodules, and theirs. Edits inside one are not part of any patch.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - fieldPath: .ref
                  message: ref is about a repository; add workspace.git or workspace.repository, or remove ref
                  rule: '!has(self.ref) || has(self.git) || has(self.repository)'
                - fieldPath: .depth
                  message: depth is about a repository; add workspace.git or workspace.repository, or remove depth
                  rule: '!has(self.depth) || has(self.git) || has(self.repository)'
                - fieldPath: .submodules
                  message: submodules is about a repository; add workspace.git or workspace.repository, or remove
                    submodules
                  rule: '!has(self.submodules) || has(self.git) || has(self.repository)'
                - fieldPath: .lfs
                  message: lfs is about a repository; add workspace.git or workspace.repository, or remove lfs
                  rule: '!has(self.lfs) || has(self.git) || has(self.repository)'
                - fieldPath: .setupKey
                  message: setupKey is about a repository; add workspace.git or workspace.repository, or remove
                    setupKey
                  rule: '!has(self.setupKey) || has(self.git) || has(self.repository)'
                - fieldPath: .repository
                  message: a workspace has one repository; keep either git or repository
                  rule: '!has(self.git) || !has(self.repository)'
                - fieldPath: .ref
                  message: ref and git.ref say the same thing; remove one
                  rule: '!has(self.ref) || !has(self.git) || !has(self.git.ref)'
                - fieldPath: .setupKey
                  message: setupKey says when to run setup again; add setup, or remove setupKey
                  rule: '!has(self.setupKey) || has(self.setup)'
                - fieldPath: .services
                  message: two services have the same name; rename one
                  rule: '!has(self.services) || self.services.all(a, self.services.exists_one(b, a.name == b.name))'
                - fieldPath: .services
                  message: two services have the same port; change one
                  rule: '!has(self.services) || self.services.all(a, !has(a.port) || self.services.exists_one(b,
                    has(b.port) && a.port == b.port))'
            required:
            - agents
            type: object
            x-kubernetes-validations:
            - fieldPath: .agents
              message: two agents have the same id; rename one
              optionalOldSelf: true
              rule: oldSelf.hasValue() && oldSelf.value().agents == self.agents || self.agents.all(a, self.agents.exists_one(b,
                a.id == b.id))
            - fieldPath: .deliver
              message: deliver pushes a workspace's edits; add workspace.git or workspace.repository, or remove
                deliver
              rule: '!has(self.deliver) || has(self.workspace) && (has(self.workspace.git) || has(self.workspace.repository))'
            - fieldPath: .trigger
              message: trigger.events are those of a Repository; name one in workspace.repository
              rule: '!has(self.trigger) || !has(self.trigger.events) || has(self.workspace) && has(self.workspace.repository)'
          status:
            default:
              observedGeneration: -1
            description: Whether it can run, and how its last run went.
            properties:
              conditions:
                description: Ready always has the reason. Reconciling means that the operator is at work or waiting,
                  and Stalled that a person must act.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: The cause and the way out, for people.
                      type: string
                    observedGeneration:
                      description: The generation that it describes.
                      type: integer
                    reason:
                      description: The cause in one word, for programs.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: 'What the condition is about: Ready, Reconciling, Stalled, or one of the kind''s
                        own.'
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastRun:
                description: The newest run.
                properties:
                  costUSD:
                    description: What it has cost. To the cent while it runs.
                    type: number
                  name:
                    description: Name of the SwarmRun.
                    type: string
                  phase:
                    description: Its phase.
                    enum:
                    - Pending
                    - Running
                    - Succeeded
                    - Failed
                    - Cancelled
                    type: string
                required:
                - name
                - phase
                type: object
              nextRunAt:
                description: When the schedule next starts one.
                type: string
              observedGeneration:
                description: 'The generation that this status describes. Default: -1.'
                type: integer
              promoted:
                description: Where what runs differs from spec, because of a promotion or a rollback that git does
                  not have yet.
                items:
                  properties:
                    after:
                      description: Likewise.
                      type: string
                    before:
                      description: Text as it is, and any other value as JSON. Empty if there is none.
                      type: string
                    field:
                      description: Such as agents.writer.prompt.
                      type: string
                  required:
                  - field
                  - before
                  - after
                  type: object
                type: array
              pullRequests:
                description: What has become of those that it has opened on its Repository.
                properties:
                  closed:
                    description: 'How many were closed without a merge. Default: 0.'
                    type: integer
                  lastMerged:
                    description: The last 20, newest first. `omc spend --by pull-request` has all.
                    items:
                      properties:
                        costUSD:
                          description: Of all of this Swarm's runs on it, and on the issue that it was opened for.
                          type: number
                        number:
                          description: On the forge.
                          type: integer
                        url:
                          description: Its address.
                          type: string
                      required:
                      - number
                      - url
                      - costUSD
                      type: object
                    type: array
                  merged:
                    description: 'How many of those were merged. Default: 0.'
                    type: integer
                  mergedCostUSD:
                    description: 'What the merged ones have cost together. Default: 0.'
                    type: number
                  opened:
                    description: 'How many the Swarm has opened. Default: 0.'
                    type: integer
                type: object
              serial:
                description: Serial of the signed spec that is in force.
                type: integer
              signers:
                description: Who signed the spec that is in force.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

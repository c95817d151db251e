# Generated from operator/godotz/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tools.godotz.ai
spec:
  group: godotz.ai
  names:
    categories:
    - godotz
    kind: Tool
    plural: tools
    singular: tool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.digest
      name: Digest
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
        description: 'An MCP server, a remote A2A agent or a script that agents may call once it has passed three
          gates. Each gate''s verdict is a condition: Evaluated, Scanned and Sandboxed.'
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            description: What it is, and what it needs.
            properties:
              args:
                description: Arguments of the server or script.
                items:
                  maxLength: 4096
                  type: string
                maxItems: 64
                type: array
              command:
                description: 'Which of the package''s commands to start. Absent: its only one, or the one named
                  like the package.'
                maxLength: 128
                pattern: ^([A-Za-z0-9_][-A-Za-z0-9._]*)$
                type: string
              description:
                description: What the model is told that the script does.
                maxLength: 10000
                type: string
              env:
                additionalProperties:
                  type: string
                description: Its variables. It sees none of a Swarm's.
                maxProperties: 256
                type: object
              headers:
                additionalProperties:
                  maxLength: 4096
                  type: string
                description: HTTP headers for url. {{secrets.NAME}} stands for one of its secrets.
                maxProperties: 32
                type: object
              needsApproval:
                description: Makes each call wait for a person, whichever Swarm makes it. The trusted digest covers
                  this.
                type: boolean
              network:
                description: 'The hosts that it may reach, within the Sandbox''s. Absent: its url''s, or else all
                  of the Sandbox''s.'
                items:
                  maxLength: 260
                  pattern: ^((\*|(\*\.)?[A-Za-z0-9][-A-Za-z0-9._]*|[0-9.]+/[0-9]{1,2}|\[[0-9A-Fa-f:.]+(/[0-9]{1,3})?\]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))$
                  type: string
                maxItems: 256
                type: array
              npm:
                description: An MCP server from npm, as name@version.
                maxLength: 300
                pattern: ^((@[a-z0-9][-a-z0-9._]*/)?[a-z0-9][-a-z0-9._]*(@[-0-9A-Za-z.+^~*<>=]+)?)$
                type: string
              parameters:
                description: 'A JSON Schema for the script''s arguments. Absent: any object.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              protocol:
                description: 'What the server at url speaks. Absent: MCP.'
                enum:
                - MCP
                - A2A
                type: string
              pypi:
                description: An MCP server from PyPI, as name==version.
                maxLength: 300
                pattern: ^([A-Za-z0-9][-A-Za-z0-9._]*(\[[-A-Za-z0-9._,]+\])?((@|[=<>!~]=?)[-0-9A-Za-z.+!*,<>=]+)?)$
                type: string
              registry:
                description: An npm registry or Python index in place of the public one. The Sandbox must allow
                  its host.
                maxLength: 2048
                pattern: ^(https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/[^\s#]*)?)$
                type: string
              resolvedBefore:
                description: Takes only dependencies published before this time, so that every cluster arrives at
                  the same digest.
                maxLength: 20
                pattern: ^(20[0-9]{2}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T00:00:00Z)$
                type: string
              revoked:
                description: Retires a signed object for good, when it is signed with a higher serial.
                type: boolean
              sandbox:
                description: 'The Sandbox that it is checked under. A Swarm''s own Sandbox must permit it too. Default:
                  "default".'
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              script:
                description: 'A plug-in: Python, or another language by its #! line. It gets its arguments as JSON
                  on standard input, and prints its result. Or the path of a .py, .sh or .js file that GitSource
                  and omc read beside the YAML.'
                maxLength: 200000
                minLength: 1
                type: string
              secrets:
                description: Keys of Secrets in its namespace, within the Sandbox's. It gets them as variables;
                  agents do not.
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
              url:
                description: An MCP server over streamable HTTP. Or, with protocol, an A2A agent or its card.
                maxLength: 2048
                pattern: ^(https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/[^\s#]*)?)$
                type: string
            type: object
            x-kubernetes-validations:
            - message: a Tool has one source; set exactly one of npm, pypi, url and script
              rule: '[has(self.npm), has(self.pypi), has(self.url), has(self.script)].exists_one(set, set)'
            - fieldPath: .args
              message: args is only for npm and pypi and script tools; remove it
              rule: '!has(self.args) || has(self.npm) || has(self.pypi) || has(self.script)'
            - fieldPath: .env
              message: env is only for npm and pypi and script tools; remove it
              rule: '!has(self.env) || has(self.npm) || has(self.pypi) || has(self.script)'
            - fieldPath: .command
              message: command is only for npm and pypi tools; remove it
              rule: '!has(self.command) || has(self.npm) || has(self.pypi)'
            - fieldPath: .registry
              message: registry is only for npm and pypi tools; remove it
              rule: '!has(self.registry) || has(self.npm) || has(self.pypi)'
            - fieldPath: .resolvedBefore
              message: resolvedBefore is only for npm and pypi tools; remove it
              rule: '!has(self.resolvedBefore) || has(self.npm) || has(self.pypi)'
            - fieldPath: .protocol
              message: protocol is only for url tools; remove it
              rule: '!has(self.protocol) || has(self.url)'
            - fieldPath: .headers
              message: headers is only for url tools; remove it
              rule: '!has(self.headers) || has(self.url)'
            - fieldPath: .description
              message: description is only for script tools; remove it
              rule: '!has(self.description) || has(self.script)'
            - fieldPath: .parameters
              message: parameters is only for script tools; remove it
              rule: '!has(self.parameters) || has(self.script)'
          status:
            default:
              observedGeneration: -1
            description: The three verdicts.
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
              descriptions:
                description: Digest of what the tool tells models about itself.
                type: string
              digest:
                description: Of the spec and the whole dependency tree. The gate's trustedTools must list it.
                type: string
              functions:
                description: What agents can call.
                items:
                  type: string
                type: array
              observedGeneration:
                description: 'The generation that this status describes. Default: -1.'
                type: integer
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

# Generated from operator/godotz/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: securitygates.godotz.ai
spec:
  group: godotz.ai
  names:
    categories:
    - godotz
    kind: SecurityGate
    plural: securitygates
    singular: securitygate
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.serial
      name: Serial
      type: integer
    - jsonPath: .status.signers
      name: Signers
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
        description: The cluster's signed policy. The one named "default" is in force, and stays so if it is deleted.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            description: The policy. It takes effect only with a signature from the trust root.
            properties:
              advisories:
                description: Where known vulnerabilities are looked up. Stale or unreachable advisories deny.
                properties:
                  denyFrom:
                    description: 'The lowest severity that denies. Malware, and an advisory with no severity, always
                      deny. Default: "HIGH".'
                    enum:
                    - LOW
                    - MODERATE
                    - MEDIUM
                    - HIGH
                    - CRITICAL
                    type: string
                  maxAge:
                    description: 'A dump whose files were last written longer ago than this denies every package.
                      Default: "7d".'
                    maxLength: 32
                    pattern: ^(([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  source:
                    description: 'OSV''s API, or a file:/// folder or zip of OSV records on the operator''s machine.
                      Default: "https://api.osv.dev".'
                    maxLength: 2048
                    pattern: ^(https?://[^\s@]+|file:///[^\n]+)$
                    type: string
                type: object
              cloudIdentity:
                description: Where a ModelRoute may have the gateway use its own cloud identity.
                items:
                  properties:
                    accounts:
                      description: The Google projects that a deployment may name, or the AWS accounts that a model's
                        ARN may name.
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                    endpoint:
                      description: Exactly the deployment's apiBase, or the cloud's own address for its region,
                        such as https://bedrock-runtime.us-east-1.amazonaws.com.
                      maxLength: 2048
                      pattern: ^(https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/[^\s#]*)?)$
                      type: string
                    models:
                      description: 'The models'' names at the cloud, in which * stands for any text. Default: ["*"].'
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                    provider:
                      description: Whose identity it is, by the prefix of a deployment's model.
                      enum:
                      - bedrock
                      - vertex_ai
                      - azure
                      type: string
                  required:
                  - provider
                  - endpoint
                  type: object
                maxItems: 64
                type: array
              defaultQuota:
                description: The quota of each namespace that has none of its own.
                properties:
                  period:
                    description: 'Calendar period in UTC after which the spend starts again; weeks start on Monday.
                      Absent: for life.'
                    enum:
                    - 1h
                    - 1d
                    - 1w
                    - 1mo
                    - 1y
                    type: string
                  usd:
                    description: The ceiling in US dollars, at the routes' prices. 0 admits only free models.
                    maximum: 1000000
                    minimum: 0
                    type: number
                required:
                - usd
                type: object
              mutations:
                description: What it takes to promote one.
                properties:
                  confidence:
                    description: 'With what confidence. 0.95 takes at least five cases. Default: 0.95.'
                    maximum: 0.999
                    minimum: 0.5
                    type: number
                  minImprovement:
                    description: 'By how much the mean score must rise. Default: 0.05.'
                    maximum: 1
                    minimum: 0
                    type: number
                  minorChange:
                    description: 'The share of a prompt''s or skill''s words that may change without an approval.
                      Default: 0.2.'
                    maximum: 1
                    minimum: 0
                    type: number
                  proposalsPerHour:
                    description: 'How many Mutations the agents of one namespace may propose. Default: 3.'
                    maximum: 1000
                    minimum: 0
                    type: integer
                type: object
              openRouter:
                description: 'Where the operator fetches the prices of openrouter/ models. It fetches nothing unless
                  a route has such a model without a price. Absent: OpenRouter itself, every hour.'
                properties:
                  interval:
                    description: 'How often to fetch a model''s entry, give or take a tenth. Default: "1h".'
                    maxLength: 32
                    pattern: ^(([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  source:
                    description: 'OpenRouter''s API, or a mirror of its /models. Default: "https://openrouter.ai/api/v1".'
                    maxLength: 2048
                    pattern: ^(https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/[^\s#]*)?)$
                    type: string
                type: object
              prices:
                description: 'Lets the operator fetch the price list. Absent: the one that came with LiteLLM.'
                properties:
                  interval:
                    description: 'How often to fetch it. Default: "1d".'
                    maxLength: 32
                    pattern: ^(([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  source:
                    description: 'A price list in LiteLLM''s format. Default: "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json".'
                    maxLength: 2048
                    pattern: ^(https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/[^\s#]*)?)$
                    type: string
                type: object
              providerTools:
                description: The tools that a model's provider may run itself, such as web_search. No Sandbox limits
                  what they reach. The gateway takes any other out of a request.
                items:
                  maxLength: 64
                  pattern: ^([a-z][a-z0-9_]*)$
                  type: string
                maxItems: 32
                type: array
              quotas:
                description: Ceilings that hold whatever keys a namespace gives itself. List ModelRoute in signedKinds
                  too, or whoever can push can price a model at 0.
                items:
                  properties:
                    budget:
                      description: What all of the namespace's keys may spend together.
                      properties:
                        period:
                          description: 'Calendar period in UTC after which the spend starts again; weeks start on
                            Monday. Absent: for life.'
                          enum:
                          - 1h
                          - 1d
                          - 1w
                          - 1mo
                          - 1y
                          type: string
                        usd:
                          description: The ceiling in US dollars, at the routes' prices. 0 admits only free models.
                          maximum: 1000000
                          minimum: 0
                          type: number
                      required:
                      - usd
                      type: object
                    namespace:
                      description: Whose spend it limits.
                      maxLength: 63
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                      type: string
                  required:
                  - namespace
                  - budget
                  type: object
                maxItems: 256
                type: array
              revoked:
                description: Retires a signed object for good, when it is signed with a higher serial.
                type: boolean
              serial:
                description: Version of a signed spec. It only rises, so that an old signed file cannot be replayed.
                maximum: 9007199254740991
                minimum: 0
                type: integer
              signedKinds:
                description: 'Kinds that need a signature, besides SecurityGate and Sandbox. With Swarm, so do Repository
                  and Skill. Default: ["Fleet", "FleetNode"].'
                items:
                  enum:
                  - ModelRoute
                  - VirtualKey
                  - Tool
                  - Skill
                  - Repository
                  - Swarm
                  - SwarmRun
                  - GitSource
                  - Fleet
                  - FleetNode
                  - Alert
                  type: string
                maxItems: 16
                type: array
              trustedTools:
                description: The only Tools that may run. A Skill needs an entry only to have findings accepted.
                items:
                  properties:
                    accept:
                      description: Ids of findings that the signer has judged harmless. Malware cannot be accepted.
                      items:
                        maxLength: 128
                        type: string
                      maxItems: 256
                      type: array
                    descriptions:
                      description: 'Of what it tells models about itself. Absent: pinned when it first passes.'
                      maxLength: 71
                      pattern: ^(sha256:[0-9a-f]{64})$
                      type: string
                    digest:
                      description: Of its spec and its whole dependency tree, from `omc tool inspect` or its status.
                      maxLength: 71
                      pattern: ^(sha256:[0-9a-f]{64})$
                      type: string
                    name:
                      description: The Tool's or Skill's name, in any namespace.
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                      type: string
                  required:
                  - name
                  - digest
                  type: object
                maxItems: 1024
                type: array
            type: object
            x-kubernetes-validations:
            - fieldPath: .quotas
              message: a namespace has two quotas; keep one
              rule: '!has(self.quotas) || self.quotas.all(a, self.quotas.exists_one(b, a.__namespace__ == b.__namespace__))'
          status:
            default:
              observedGeneration: -1
            description: Which signed spec is in force.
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

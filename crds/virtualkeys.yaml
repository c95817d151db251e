# Generated from operator/godotz/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: virtualkeys.godotz.ai
spec:
  group: godotz.ai
  names:
    categories:
    - godotz
    kind: VirtualKey
    plural: virtualkeys
    singular: virtualkey
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.budget.usd
      name: Budget
      type: number
    - jsonPath: .spec.budget.period
      name: Period
      type: string
    - jsonPath: .status.spentUSD
      name: Spent
      type: number
    - jsonPath: .status.remainingUSD
      name: Remaining
      type: number
    - jsonPath: .status.quota.usd
      name: Quota
      type: number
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
        description: A budgeted key to the gateway. It makes a Secret of the same name with OPENAI_API_KEY, OPENAI_BASE_URL
          and their like for ANTHROPIC.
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
            description: The budget and what it may be spent on.
            properties:
              budget:
                description: What everything that uses this key may spend together. The spend belongs to the key's
                  namespace and name, so recreating the key resets nothing.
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
              maxConcurrency:
                description: Requests at one time, over all gateways. More wait.
                maximum: 1000000000
                minimum: 1
                type: integer
              models:
                description: 'Aliases that the key may ask for, which includes their fallbacks. Absent: all.'
                items:
                  maxLength: 253
                  pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                  type: string
                maxItems: 256
                type: array
              revoked:
                description: Retires a signed object for good, when it is signed with a higher serial.
                type: boolean
              rotateEvery:
                description: How often the Secret gets a new token. The spend stays.
                maxLength: 32
                pattern: ^(([0-9]{1,6}(ms|s|m|h|d))+)$
                type: string
              rotationOverlap:
                description: 'How long the token before it goes on working, until the next rotation at most. Default:
                  "1h".'
                maxLength: 32
                pattern: ^(([0-9]{1,6}(ms|s|m|h|d))+)$
                type: string
              rpm:
                description: Requests in any one minute, over all gateways. More get 429.
                maximum: 1000000000
                minimum: 1
                type: integer
              serial:
                description: Version of a signed spec. It only rises, so that an old signed file cannot be replayed.
                maximum: 9007199254740991
                minimum: 0
                type: integer
              suspend:
                description: Makes the gateway refuse the key, and the runs that spend from it.
                type: boolean
              tpm:
                description: Likewise, tokens.
                maximum: 1000000000
                minimum: 1
                type: integer
            required:
            - budget
            type: object
          status:
            default:
              observedGeneration: -1
            description: The spend, from the ledger.
            properties:
              budget:
                description: The one in force. It differs from the spec's while an edit waits for its signature.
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
              budgetRemainingUSD:
                description: What is left of its own budget in this period.
                type: number
              cacheHitRate:
                description: The share of its lookups that the cache has answered.
                type: number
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
              quota:
                description: The quota of its namespace, if the SecurityGate sets one.
                properties:
                  isDefault:
                    description: Whether it is the gate's defaultQuota, since the namespace has none of its own.
                    type: boolean
                  period:
                    description: 'Absent: for life.'
                    enum:
                    - 1h
                    - 1d
                    - 1w
                    - 1mo
                    - 1y
                    type: string
                  remainingUSD:
                    description: What is left of it in that period.
                    type: number
                  resetsAt:
                    description: When the quota's next period starts.
                    type: string
                  spentUSD:
                    description: By all of those keys in the quota's period, deleted ones included.
                    type: number
                  usd:
                    description: What all of the namespace's keys may spend together.
                    type: number
                required:
                - usd
                - isDefault
                - spentUSD
                - remainingUSD
                type: object
              remainingUSD:
                description: 'What the key can still spend: what is left of its budget or of the quota, whichever
                  is less.'
                type: number
              resetsAt:
                description: When the next period starts.
                type: string
              rotatesAt:
                description: When the Secret next gets a new token.
                type: string
              serial:
                description: Serial of the signed spec that is in force.
                type: integer
              signers:
                description: Who signed the spec that is in force.
                items:
                  type: string
                type: array
              spend:
                description: Where most of this period's spend went.
                items:
                  properties:
                    calls:
                      description: Those that were charged.
                      type: integer
                    inputTokens:
                      description: As the provider counted them.
                      type: integer
                    model:
                      description: That answered.
                      type: string
                    outputTokens:
                      description: Likewise.
                      type: integer
                    spentUSD:
                      description: In this period.
                      type: number
                    swarm:
                      description: Absent for calls with the key's own token.
                      type: string
                  required:
                  - model
                  - spentUSD
                  - calls
                  - inputTokens
                  - outputTokens
                  type: object
                type: array
              spentUSD:
                description: Settled spend in this period.
                type: number
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

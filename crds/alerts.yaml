# Generated from operator/godotz/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: alerts.godotz.ai
spec:
  group: godotz.ai
  names:
    categories:
    - godotz
    kind: Alert
    plural: alerts
    singular: alert
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.pending
      name: Pending
      type: integer
    - jsonPath: .status.lastSentAt
      name: Last sent
      type: date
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
        description: Tells a chat or a webhook what needs a person in its namespace. One in godotz-system covers
          the cluster.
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
            description: What to tell, and where.
            properties:
              events:
                description: 'What to tell. Absent: everything. Default: ["BudgetLow", "QuotaLow", "SpendSpike",
                  "Failed", "Stalled", "CredentialExpiring", "AwaitingApproval", "LedgerLost", "Paused"].'
                items:
                  enum:
                  - BudgetLow
                  - QuotaLow
                  - SpendSpike
                  - Failed
                  - Stalled
                  - CredentialExpiring
                  - AwaitingApproval
                  - LedgerLost
                  - Paused
                  type: string
                maxItems: 32
                minItems: 1
                type: array
              revoked:
                description: Retires a signed object for good, when it is signed with a higher serial.
                type: boolean
              serial:
                description: Version of a signed spec. It only rises, so that an old signed file cannot be replayed.
                maximum: 9007199254740991
                minimum: 0
                type: integer
              spike:
                description: What counts as a SpendSpike.
                properties:
                  factor:
                    description: 'How many times its usual hour a key must spend. That is its average hour, or its
                      most expensive one of the last week if that is more. Default: 3.'
                    maximum: 1000
                    minimum: 1
                    type: number
                  floorUSD:
                    description: 'An hour in which a key spends no more than this is never a spike. Default: 5.'
                    maximum: 1000000
                    minimum: 0
                    type: number
                type: object
              thresholds:
                description: 'The percentages of each budget and quota at which BudgetLow and QuotaLow are told,
                  once in each period. Default: [80, 100].'
                items:
                  maximum: 100
                  minimum: 1
                  type: integer
                maxItems: 10
                minItems: 1
                type: array
              webhookSecretRef:
                description: A Secret in this namespace, whose key url is a webhook of Slack, Mattermost, Discord,
                  Teams or your own.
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
          status:
            default:
              observedGeneration: -1
            description: How the sending goes.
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
              lastSentAt:
                description: When the webhook last accepted one.
                type: string
              observedGeneration:
                description: 'The generation that this status describes. Default: -1.'
                type: integer
              pending:
                description: Messages that have yet to be sent.
                type: integer
              serial:
                description: Serial of the signed spec that is in force.
                type: integer
              signers:
                description: Who signed the spec that is in force.
                items:
                  type: string
                type: array
              tested:
                description: The value of the annotation godotz.ai/test whose message the webhook last accepted.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

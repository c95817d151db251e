# Generated from operator/godotz/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mutations.godotz.ai
spec:
  group: godotz.ai
  names:
    categories:
    - godotz
    kind: Mutation
    plural: mutations
    singular: mutation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.report.gain
      name: Gain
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
        description: 'A proposed change to a Swarm, a route or a prompt: classified, measured, approved, promoted
          and reversible.'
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
            description: The change.
            properties:
              patch:
                description: 'A merge patch on its spec, or on a ConfigMap''s top level. Agents merge by id, and
                  $patch: delete removes one.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              rationale:
                description: Why, for whoever approves it and for the commit. It has no say in how the change is
                  classified.
                maxLength: 4000
                type: string
              revoked:
                description: Retires a signed object for good, when it is signed with a higher serial.
                type: boolean
              rollback:
                description: Undoes the promotion, and later ones of the same fields. That is final, whatever git
                  says later.
                type: boolean
              serial:
                description: Version of a signed spec. It only rises, so that an old signed file cannot be replayed.
                maximum: 9007199254740991
                minimum: 0
                type: integer
              target:
                description: What to change.
                properties:
                  kind:
                    description: Swarm, ModelRoute, or ConfigMap for a prompt or skill. Any other is Forbidden.
                    maxLength: 63
                    minLength: 1
                    type: string
                  name:
                    description: In the same namespace, unless it is a ModelRoute.
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - target
            - patch
            type: object
          status:
            default:
              observedGeneration: -1
            description: How far it has come, and what was measured.
            properties:
              approvers:
                description: Who approved the promotion.
                items:
                  type: string
                type: array
              baseDigest:
                description: Of the target and of the Swarms that it was measured on, as they were then.
                type: string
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
              phase:
                description: Ready has the reason.
                enum:
                - Verifying
                - AwaitingApproval
                - Promoted
                - Merged
                - Rejected
                - Inconclusive
                - RolledBack
                type: string
              report:
                description: What an approval signs, with the patch and the base.
                properties:
                  beatenBy:
                    description: The rival that was offered in its place.
                    type: string
                  cases:
                    description: None for a change that is unmeasured.
                    items:
                      properties:
                        candidate:
                          description: The score with it.
                          type: number
                        case:
                          description: Its place there, from 0.
                          type: integer
                        heldOut:
                          description: As in the evaluation.
                          type: boolean
                        incumbent:
                          description: The score without the change.
                          type: number
                        name:
                          description: Its name there, if it has one.
                          type: string
                        swarm:
                          description: Whose evaluation has the case.
                          type: string
                      required:
                      - swarm
                      - case
                      - heldOut
                      - incumbent
                      - candidate
                      type: object
                    type: array
                  changes:
                    description: What the patch comes to.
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
                  confidence:
                    description: That the gain exceeds the gate's minImprovement. It is corrected for the number
                      of its rivals.
                    type: number
                  costUSD:
                    description: 'Of the verification. Of Mutations that are measured together, the first pays for
                      the runs without a change. Default: 0.'
                    type: number
                  gain:
                    description: The mean difference of the scores, on the held-out cases if there are any.
                    type: number
                  needsApproval:
                    description: Why a person must approve it.
                    type: string
                  rivals:
                    description: The other Mutations of the same fields that were measured with it. An edited one
                      counts once for each patch.
                    items:
                      type: string
                    type: array
                required:
                - changes
                type: object
              serial:
                description: Serial of the signed spec that is in force.
                type: integer
              signers:
                description: Who signed the spec that is in force.
                items:
                  type: string
                type: array
              trustDomain:
                description: The domain that an approval is signed for.
                type: string
              version:
                description: The target's version that the promotion made.
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

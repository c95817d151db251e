# Generated from operator/godotz/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxes.godotz.ai
spec:
  group: godotz.ai
  names:
    categories:
    - godotz
    kind: Sandbox
    plural: sandboxes
    singular: sandbox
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
        description: What the agents of a Swarm are permitted, signed by a human. Deleting it withdraws it.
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
            description: The permissions. They take effect only with a signature from the trust root.
            properties:
              isolation:
                description: 'The isolation modes that agents may ask for. Default: ["rcopy"].'
                items:
                  enum:
                  - rcopy
                  - shared
                  - none
                  type: string
                maxItems: 3
                minItems: 1
                type: array
              namespaces:
                description: 'Whose Swarms may use it. Absent: all.'
                items:
                  maxLength: 63
                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                  type: string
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
            type: object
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

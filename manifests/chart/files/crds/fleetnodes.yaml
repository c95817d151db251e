# Generated from operator/godotz/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetnodes.godotz.ai
spec:
  group: godotz.ai
  names:
    categories:
    - godotz
    kind: FleetNode
    plural: fleetnodes
    singular: fleetnode
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.health
      name: Health
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: string
    - jsonPath: .status.busySlots
      name: Busy
      type: integer
    - jsonPath: .status.lastContact
      name: Last contact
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
        description: One machine of a Fleet. Signed by default.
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
            description: How to reach it, and what it is for.
            properties:
              attribute:
                description: 'A package of the flake, or nixosConfigurations.<name>. Absent: packages.<system>.default.'
                maxLength: 255
                pattern: ^([A-Za-z_][-A-Za-z0-9_]*(\.[A-Za-z0-9_][-A-Za-z0-9_]*)*)$
                type: string
              enrol:
                description: 'False for a machine that is in the tailnet already, whose device is then left alone.
                  Default: true.'
                type: boolean
              fleet:
                description: 'The Fleet that it belongs to. Default: "default".'
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              periphery:
                description: 'Where Komodo reaches its agent. Absent: the agent dials in.'
                maxLength: 300
                pattern: ^(wss?://[-A-Za-z0-9._:\[\]]+)$
                type: string
              revoked:
                description: Retires a signed object for good, when it is signed with a higher serial.
                type: boolean
              roles:
                description: 'Each becomes a tag, and is a role for placement. Only a node with the role worker
                  gets credentials. Default: ["worker"].'
                items:
                  maxLength: 48
                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                  type: string
                maxItems: 16
                minItems: 1
                type: array
              serial:
                description: Version of a signed spec. It only rises, so that an old signed file cannot be replayed.
                maximum: 9007199254740991
                minimum: 0
                type: integer
              slots:
                description: 'How many model calls its worker has under way at once. Default: 18.'
                maximum: 10000
                minimum: 1
                type: integer
              ssh:
                description: Needed if the Fleet has a flake.
                properties:
                  address:
                    description: As the operator reaches it.
                    maxLength: 253
                    pattern: ^([A-Za-z0-9][-A-Za-z0-9._]*|[0-9A-Fa-f:]*:[0-9A-Fa-f:.]*)$
                    type: string
                  hostKey:
                    description: The node's public key. No other is accepted.
                    maxLength: 4096
                    pattern: ^((ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(256|384|521)) [A-Za-z0-9+/]+=*( [ -~]*)?)$
                    type: string
                  keySecretRef:
                    description: A private key without a passphrase, in godotz-system.
                    properties:
                      key:
                        description: Key within the Secret.
                        maxLength: 253
                        pattern: ^([-._a-zA-Z0-9]+)$
                        type: string
                      name:
                        description: Name of the Secret. Its annotation godotz.ai/allow-hosts must list the host
                          that it goes to.
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                  port:
                    description: 'Of its sshd. Default: 22.'
                    maximum: 65535
                    minimum: 1
                    type: integer
                  user:
                    description: One that the node's Nix trusts. For NixOS, root or one with sudo and no password.
                    maxLength: 32
                    pattern: ^([A-Za-z_][-A-Za-z0-9._]*)$
                    type: string
                required:
                - address
                - user
                - keySecretRef
                - hostKey
                type: object
              standby:
                description: It is kept deployed, and takes work only in place of a node that is offline or unhealthy.
                type: boolean
              suspend:
                description: It gets no deployment and no work.
                type: boolean
              system:
                description: 'Its platform. Default: "x86_64-linux".'
                enum:
                - x86_64-linux
                - aarch64-linux
                - aarch64-darwin
                - x86_64-darwin
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: What it has reported.
            properties:
              busySlots:
                description: Calls and commands that its worker has under way.
                type: integer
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
              deviceId:
                description: Its device in the tailnet.
                type: string
              health:
                description: The condition Healthy has the cause.
                enum:
                - Healthy
                - Unhealthy
                - Offline
                type: string
              lastContact:
                description: When it last answered. While nothing changes, this moves every ten minutes.
                type: string
              observedGeneration:
                description: 'The generation that this status describes. Default: -1.'
                type: integer
              revision:
                description: The commit that the node says it runs.
                type: string
              serial:
                description: Serial of the signed spec that is in force.
                type: integer
              signers:
                description: Who signed the spec that is in force.
                items:
                  type: string
                type: array
              standsInFor:
                description: The node whose place it has taken.
                type: string
              storePath:
                description: The store path that it says it runs.
                type: string
              takesWork:
                description: False while it is on standby, draining, suspended or not healthy.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

# Generated from operator/godotz/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: skills.godotz.ai
spec:
  group: godotz.ai
  names:
    categories:
    - godotz
    kind: Skill
    plural: skills
    singular: skill
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.files
      name: Files
      type: integer
    - jsonPath: .status.commit
      name: Commit
      type: string
    - jsonPath: .status.description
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
        description: A folder with a SKILL.md, in the Agent Skills format. Agents name it in skills, and know it
          by this name.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                maxLength: 64
                type: string
            type: object
          spec:
            description: Its files, or where they are.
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
                description: SKILL.md and the other texts, by their paths in the folder. With binaryFiles, at most
                  512 KiB.
                maxProperties: 256
                type: object
              git:
                description: A folder of a git repository, which the operator fetches.
                properties:
                  interval:
                    description: 'How often to look whether a branch or tag has moved, at most once a second. Default:
                      "10m".'
                    maxLength: 32
                    pattern: ^(([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  path:
                    description: 'The folder that has the SKILL.md. Default: ".".'
                    maxLength: 1024
                    minLength: 1
                    type: string
                  ref:
                    description: 'A branch, a tag or a full commit id. Where Skills must be signed, only a commit
                      id. Default: "HEAD".'
                    maxLength: 255
                    pattern: ^([A-Za-z0-9_][-A-Za-z0-9._/+@#]*)$
                    type: string
                  secretRef:
                    description: Credentials in the Skill's namespace, as for a GitSource. No agent or worker sees
                      them.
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
                  url:
                    description: The repository, over HTTPS or SSH. A path works only in the trust domain `local`.
                    maxLength: 2048
                    pattern: ^((https?://|ssh://([A-Za-z0-9_][-A-Za-z0-9._]*@)?)([A-Za-z0-9][-A-Za-z0-9._]*|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?/\S+|([A-Za-z0-9_][-A-Za-z0-9._]*@)?([A-Za-z0-9][-A-Za-z0-9._]*|\[[0-9A-Fa-f:.]+\]):([^\s:/]|/[^\s/])\S*|(file://)?/[^\n]+)$
                    type: string
                required:
                - url
                type: object
                x-kubernetes-validations:
                - fieldPath: .path
                  message: path must stay inside the repository; remove the leading '/' or the '..'
                  rule: '!has(self.path) || !(self.path.startsWith(''/'') || self.path.matches(''(^|/)[.][.](/|$)''))'
              revoked:
                description: Retires a signed object for good, when it is signed with a higher serial.
                type: boolean
              serial:
                description: Version of a signed spec. It only rises, so that an old signed file cannot be replayed.
                maximum: 9007199254740991
                minimum: 0
                type: integer
            type: object
            x-kubernetes-validations:
            - message: a Skill has its files in one place; set either git or files
              rule: 'has(self.git) ? !has(self.files) && !has(self.binaryFiles) : has(self.files)'
            - fieldPath: .files
              message: a skill needs a SKILL.md; add it as text
              rule: '!has(self.files) || ''SKILL.md'' in self.files'
          status:
            default:
              observedGeneration: -1
            description: What new runs get.
            properties:
              commit:
                description: The commit whose files new runs get.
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
              description:
                description: From its SKILL.md. This and its name are all that a prompt has of it.
                type: string
              digest:
                description: Of the files that new runs get.
                type: string
              files:
                description: How many files it has.
                type: integer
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

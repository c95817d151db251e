# Generated from operator/godotz/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: modelroutes.godotz.ai
spec:
  group: godotz.ai
  names:
    categories:
    - godotz
    kind: ModelRoute
    plural: modelroutes
    singular: modelroute
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.alias
      name: Alias
      type: string
    - jsonPath: .spec.deployments[0].model
      name: Model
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
        description: A name that agents ask for, and the priced models that serve it through the gateway.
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
            description: The alias and what serves it.
            properties:
              alias:
                description: 'What agents ask for. Absent: omp/<name>. Of two routes that claim an alias, the older
                  wins.'
                maxLength: 253
                pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                type: string
              cacheTTL:
                description: For this long, a key that repeats a request gets the same reply for free.
                maxLength: 32
                pattern: ^(([0-9]{1,6}(ms|s|m|h|d))+)$
                type: string
              deployments:
                description: The models that serve the alias. Requests are spread over them, and one that fails
                  tries the next.
                items:
                  properties:
                    apiBase:
                      description: 'Where the provider is. Absent: the provider''s public API.'
                      maxLength: 2048
                      pattern: ^(https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/[^\s#]*)?)$
                      type: string
                    apiKeySecretRef:
                      description: The provider's key, in a Secret of the namespace godotz-system.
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
                    apiVersion:
                      description: 'Azure''s api-version. Absent: its v1 API, or 2025-02-01-preview at a host outside
                        azure.com.'
                      maxLength: 63
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                      type: string
                    baseModel:
                      description: The listed model behind a name of your own, such as an Azure deployment's or
                        an ARN. The price, the limits, the family and the way to ask for reasoning follow it.
                      maxLength: 253
                      pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                      type: string
                    cloudIdentity:
                      description: 'For the same three: use the gateway''s own identity, if the SecurityGate''s
                        cloudIdentity allows it there.'
                      type: boolean
                    contextTokens:
                      description: 'The model''s context window. Larger inputs of an agent are condensed. Absent:
                        LiteLLM''s list, else 128000.'
                      maximum: 100000000
                      minimum: 1000
                      type: integer
                    credentialsSecretRef:
                      description: 'For bedrock/, vertex_ai/ and azure/: the JSON of an AWS access key, a Google
                        service account''s key or an Entra service principal, in a Secret of the namespace godotz-system.'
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
                    family:
                      description: Who trained the weights, for the rule that keeps critics apart from workers.
                        Inferred for known models.
                      maxLength: 63
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                      type: string
                    inertFields:
                      description: Fields and types of block that the gateway does not know, and that you declare
                        not to change the price.
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                    maxConcurrency:
                      description: Calls at one time, over all gateways and all routes with the same model, address
                        and key. The rest queue.
                      maximum: 1000000000
                      minimum: 1
                      type: integer
                    maxOutputTokens:
                      description: 'Caps a larger or missing max_tokens, so that the reservation is a true bound.
                        Absent: a listed model''s own maximum. A swarm''s own agents, and requests that name no
                        limit for an unlisted model, then get 8192.'
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    maxReasoningTokens:
                      description: 'What to reserve for reasoning, where the provider counts that on top of max_tokens.
                        Absent: none, but for the reasoning models of xai/ and dashscope/, their longest output.'
                      maximum: 10000000
                      minimum: 0
                      type: integer
                    model:
                      description: A LiteLLM model string, such as anthropic/claude-sonnet-4-6. Any OpenAI-compatible
                        server is openai/<model> with an apiBase.
                      maxLength: 253
                      pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                      type: string
                    price:
                      description: 'What budgets are charged. Absent: LiteLLM''s price list, or OpenRouter''s catalogue
                        for an openrouter/ model. A model without a price gets no route.'
                      properties:
                        cacheReadPerMTok:
                          description: 'For input that the provider had in its prompt cache. Absent: as any input.'
                          maximum: 1000000
                          minimum: 0
                          type: number
                        cacheWrite1hPerMTok:
                          description: 'For input that it keeps there for an hour. Absent: dearer than input by
                            as much as in LiteLLM''s list. For a model that is not listed, such requests are refused.'
                          maximum: 1000000
                          minimum: 0
                          type: number
                        cacheWritePerMTok:
                          description: 'For input that it writes there. Absent: as any input.'
                          maximum: 1000000
                          minimum: 0
                          type: number
                        inputPerMTok:
                          description: US dollars per million input tokens.
                          maximum: 1000000
                          minimum: 0
                          type: number
                        outputPerMTok:
                          description: US dollars per million output tokens.
                          maximum: 1000000
                          minimum: 0
                          type: number
                      required:
                      - inputPerMTok
                      - outputPerMTok
                      type: object
                    project:
                      description: The Google project. Vertex needs it.
                      maxLength: 128
                      pattern: ^([a-z0-9][-a-z0-9.:]*)$
                      type: string
                    protocols:
                      description: 'The APIs that the provider speaks. Requests in these are relayed, and the others
                        are translated. Absent: what that provider''s own host speaks, and chat for an openai/ model
                        at an apiBase.'
                      items:
                        enum:
                        - chat
                        - responses
                        - messages
                        - gemini
                        type: string
                      maxItems: 4
                      type: array
                    reasoningEffort:
                      description: For requests that name none.
                      enum:
                      - none
                      - minimal
                      - low
                      - medium
                      - high
                      - xhigh
                      - max
                      type: string
                    region:
                      description: Bedrock's region or Vertex's location. Both need it.
                      maxLength: 63
                      pattern: ^([a-z]+((-[a-z]+)+-?[0-9]+)?)$
                      type: string
                    rpm:
                      description: Likewise, calls in any one minute.
                      maximum: 1000000000
                      minimum: 1
                      type: integer
                    timeout:
                      description: 'How long a stream may be silent, or a reply that is not streamed may take, before
                        the call fails. Absent: 4m for a stream and 10m otherwise, or half of the caller''s remaining
                        time if there is another deployment to try.'
                      maxLength: 32
                      pattern: ^(([0-9]{1,6}(ms|s|m|h|d))+)$
                      type: string
                    tpm:
                      description: Likewise, tokens in any one minute.
                      maximum: 1000000000
                      minimum: 1
                      type: integer
                    vision:
                      description: 'Whether the model takes images. Absent: as LiteLLM''s list says, and else not.'
                      type: boolean
                  required:
                  - model
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              fallbacks:
                description: Aliases to try in order when every deployment has failed, each at its own price.
                items:
                  maxLength: 253
                  pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                  type: string
                maxItems: 16
                type: array
              revoked:
                description: Retires a signed object for good, when it is signed with a higher serial.
                type: boolean
              serial:
                description: Version of a signed spec. It only rises, so that an old signed file cannot be replayed.
                maximum: 9007199254740991
                minimum: 0
                type: integer
              strategy:
                description: 'Spread picks a deployment at random. Adaptive picks by recent success, critics'' scores,
                  latency and cost. Default: "Spread".'
                enum:
                - Spread
                - Adaptive
                type: string
              suspend:
                description: Takes the route out of service.
                type: boolean
              visionFallback:
                description: The alias for requests with images, where no deployment here takes them.
                maxLength: 253
                pattern: ^([A-Za-z0-9][-A-Za-z0-9._:/@+~]*)$
                type: string
            required:
            - deployments
            type: object
            x-kubernetes-validations:
            - fieldPath: .fallbacks
              message: a route cannot fall back to itself; remove its own alias from fallbacks
              rule: '!has(self.alias) || !has(self.fallbacks) || !(self.alias in self.fallbacks)'
          status:
            default:
              observedGeneration: -1
            description: What the gateway has confirmed.
            properties:
              alias:
                description: What agents ask for.
                type: string
              cacheHitRate:
                description: The share of lookups that the cache has answered.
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
              families:
                description: The model families of the deployments.
                items:
                  type: string
                type: array
              observedGeneration:
                description: 'The generation that this status describes. Default: -1.'
                type: integer
              openRouter:
                description: The deployments that take their prices and limits from OpenRouter's catalogue.
                items:
                  properties:
                    contextTokens:
                      description: The context window.
                      type: integer
                    defaultOutputTokens:
                      description: What a swarm's own agents get.
                      type: integer
                    deployment:
                      description: Its place in spec.deployments, from 0.
                      type: integer
                    expiresOn:
                      description: The day after which OpenRouter may remove it.
                      type: string
                    imageFeeUSD:
                      description: For each image in a request.
                      type: number
                    maxOutputTokens:
                      description: The longest reply.
                      type: integer
                    maxReasoningTokens:
                      description: What is reserved for reasoning, on top of the reply.
                      type: integer
                    model:
                      description: As that deployment names it.
                      type: string
                    price:
                      description: 'What is reserved for a short prompt: the highest of each price among them.'
                      properties:
                        cacheReadPerMTok:
                          description: 'For input that the provider had in its prompt cache. Absent: as any input.'
                          maximum: 1000000
                          minimum: 0
                          type: number
                        cacheWrite1hPerMTok:
                          description: 'For input that it keeps there for an hour. Absent: dearer than input by
                            as much as in LiteLLM''s list. For a model that is not listed, such requests are refused.'
                          maximum: 1000000
                          minimum: 0
                          type: number
                        cacheWritePerMTok:
                          description: 'For input that it writes there. Absent: as any input.'
                          maximum: 1000000
                          minimum: 0
                          type: number
                        inputPerMTok:
                          description: US dollars per million input tokens.
                          maximum: 1000000
                          minimum: 0
                          type: number
                        outputPerMTok:
                          description: US dollars per million output tokens.
                          maximum: 1000000
                          minimum: 0
                          type: number
                      required:
                      - inputPerMTok
                      - outputPerMTok
                      type: object
                    providers:
                      description: How many providers and service tiers serve it.
                      type: integer
                    requestFeeUSD:
                      description: For each call.
                      type: number
                    tools:
                      description: Whether it can call tools.
                      type: boolean
                    vision:
                      description: Whether it takes images.
                      type: boolean
                  required:
                  - deployment
                  - model
                  - providers
                  - price
                  type: object
                type: array
              pricesAsOf:
                description: The date of the oldest price that a deployment takes from a price list or from OpenRouter's
                  catalogue.
                type: string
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

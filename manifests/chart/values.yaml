# docs/install.md explains these. Every Secret and ConfigMap that is named here is in godotz-system.

trust:
  # Required. Signatures hold for one domain, so name one that no other cluster uses.
  domain: ""
  threshold: 1
  requireTouch: false
  # Lines in OpenSSH's format. With none, `omc trust add` manages the signers and the chart leaves them alone.
  # A team's lead: carol object-namespaces="team-a",signs-alone ssh-ed25519 AAAA... (docs/people.md)
  allowedSigners: []

image:
  repository: godotz
  # Default: the chart's appVersion. A digest wins over the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A ConfigMap whose key ca.crt replaces the image's certificate authorities.
caBundle: ""

# Your company's proxy, for the operator, the gateways, the workers and their sandboxes.
proxy:
  # With the key url: http://USER:PASSWORD@HOST:PORT, or https://
  urlSecret: ""
  # Hosts and domains to reach directly, besides the cluster's own.
  noProxy: []

operator:
  # One leads; the others stand by.
  replicas: 1
  # What a Fleet's Nix builds need: None, UserNamespace or Privileged.
  nixSandbox: None
  # Default: the Ingress, or else the Service.
  outputsUrl: ""
  serviceAnnotations: {}
  resources:
    requests: {cpu: 200m, memory: 384Mi}
    limits: {memory: 2Gi}
  env: []
  serviceAccountAnnotations: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  # NetworkPolicy rules. With any, it reaches only those, DNS and godotz-system.
  egress: []

gateway:
  replicas: 2
  serviceAnnotations: {}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}
  env: []
  # Sources of a projected volume at /run/godotz/identity, for a cloud identity that no webhook provides.
  identityFiles: []
  serviceAccountAnnotations: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  egress: []

worker:
  replicas: 2
  # What commands and tools need: UserNamespace (Kubernetes 1.33 or later), Privileged, or None for model calls only.
  # With the first two, a worker whose sandbox does not work stays unready.
  sandbox: UserNamespace
  slots: 100
  # Each may take its Sandbox's limits.memory from the pod's memory, and its limits.disk from the node's disk.
  sandboxes: 4
  roles: []
  runtimeClassName: ""
  # A volume that `omc harness fetch` has filled, such as {persistentVolumeClaim: {claimName: harnesses}}. Each pod
  # copies it into its cache, and then needs no registry.
  cacheSeed: {}
  resources:
    requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 12Gi}
    limits: {memory: 6Gi}
  env: []
  serviceAccountAnnotations: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  egress: []

# `omc serve`: the console, the REST API, MCP, A2A and AG-UI. It has no rights of its own. See docs/serve.md.
server:
  enabled: true
  replicas: 2
  # There is none without a host.
  ingress:
    host: ""
    className: ""
    tlsSecret: ""
    annotations: {}
  # The address that people and agents use. Default: the Ingress, or else that of each request.
  url: ""
  # More names to answer to, besides that address and the Service's.
  allowHosts: []
  # The addresses or networks of the proxies in front, whose X-Forwarded-For is believed.
  trustedProxies: []
  # The API server must accept this issuer's ID tokens for this client. Without one, people paste a token.
  oidc:
    issuer: ""
    clientId: ""
    # A Secret with the key clientSecret. A public client has none.
    clientSecret: ""
    scopes: [openid, email, offline_access]
  serviceAnnotations: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  env: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  # With any, they must include the API server and the issuer.
  egress: []

# Each backend is bundled until an external one is named. `bundled` applies only until then.
temporal:
  # host:port
  address: ""
  namespace: default
  # With the key apiKey.
  apiKeySecret: ""
  tls:
    enabled: false
    serverName: ""
    # With the key ca.crt.
    caSecret: ""
    # With the keys tls.crt and tls.key.
    clientSecret: ""
  # How often a step under way reports, and after how long a silent worker counts as lost. Default: 1 and 5 with the
  # bundled Temporal, and 20 and 60 with an external one, since Temporal Cloud bills each heartbeat.
  heartbeat:
    intervalSeconds: null
    timeoutSeconds: null
  bundled:
    image: temporalio/temporal:1.7.0
    storage: 10Gi
    serviceAnnotations: {}
    resources:
      requests: {cpu: 200m, memory: 256Mi}
      limits: {memory: 2Gi}

ledger:
  # With the key url: redis:// or rediss://
  urlSecret: ""
  bundled:
    image: redis:8.8.0
    storage: 4Gi
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 2Gi}

cache:
  enabled: true
  # With the key url: redis:// or rediss://
  urlSecret: ""
  bundled:
    image: redis:8.8.0
    maxMemory: 256mb
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 384Mi}

postgresql:
  # With the key url: postgresql://
  urlSecret: ""
  bundled:
    image: postgres:17
    storage: 10Gi
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}

store:
  # s3://BUCKET/PATH
  url: ""
  endpoint: ""
  region: ""
  # With the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty for workload identity.
  credentialsSecret: ""
  bundled:
    image: chrislusf/seaweedfs:4.18
    storage: 50Gi
    serviceAnnotations: {}
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 2Gi}

# For the bundled backends. Default: the cluster's own.
storageClass: ""

# For the NATS that NATS_URL in operator.env names.
nats:
  # With the key creds: a user's .creds file.
  credentialsSecret: ""

# Webhooks and outputs from outside the cluster. There is none without a host.
ingress:
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Who may call the gateway, the server, outputs and webhooks, each of which wants a token. A cloud's load balancer is
  # no pod, and needs an ipBlock.
  clients:
    - namespaceSelector: {}
  # Who may read metrics, which name every team's keys.
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Who else may reach the bundled Temporal and store, such as the proxy of a Fleet's nodes.
  workers: []

# Joins the operator's pod to the tailnet, for ssh to a Fleet's nodes. There is no sidecar without a Secret.
tailscale:
  # With the key authKey.
  authKeySecret: ""
  tags: [tag:godotz-control]
  # More flags for `tailscale up`, such as --login-server=URL.
  extraArgs: []
  image: tailscale/tailscale:v1.94.1

monitoring:
  podMonitor: false
  prometheusRule: false
  dashboard: false
  # By which Prometheus finds the first two.
  labels: {}

# Warns `kubectl apply` users of a missing or outdated signature.
admissionWarnings: true

# Allows the mode UserNamespace before Kubernetes 1.33, where you have turned on the feature gates
# UserNamespacesSupport and ProcMountType.
skipVersionCheck: false

# What agents are permitted. A Swarm that names it is Blocked until it is signed: omc sign FILE --key KEY
apiVersion: godotz.ai/v1alpha1
kind: Sandbox
metadata:
  name: default
spec:
  isolation: [rcopy]
  # Hosts that commands and tools may reach besides the gateway, as host:port.
  network: {allow: []}
  secrets: []
  limits: {cpu: 1, memory: 1Gi, processes: 256, disk: 1Gi}

# What agents are permitted. A Swarm that names it is Blocked until it is signed: omc sign FILE --key KEY
apiVersion: godotz.ai/v1alpha1
kind: Sandbox
metadata:
  name: default
spec:
  isolation: [rcopy]

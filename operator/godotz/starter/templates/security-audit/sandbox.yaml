# What the Swarm security-audit is permitted. It is Blocked until this is signed: omc sign FILE --key KEY
apiVersion: godotz.ai/v1alpha1
kind: Sandbox
metadata:
  name: security-audit
spec:
  namespaces: [default]
  # Its agents only read and search, so none of the repository's code runs. The checks are written in Python.
  toolchain: [python=3.12]
  network: {allow: []}
  limits: {cpu: 1, memory: 2Gi, processes: 256, disk: 1Gi, seconds: 1800}

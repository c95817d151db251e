# What the Swarm fix-issue is permitted. It is Blocked until this is signed: omc sign FILE --key KEY
apiVersion: godotz.ai/v1alpha1
kind: Sandbox
metadata:
  name: fix-issue
spec:
  namespaces: [default]
  # conda-forge packages. Add what your tests need, such as nodejs=22, and keep python for the checks and the cases.
  toolchain: [python=3.12, pytest]
  # Agents reach no host.
  # FILL IN: under setup, the hosts that your dependencies come from, as host:port
  network: {allow: [], setup: []}
  limits: {cpu: 2, memory: 4Gi, processes: 1024, disk: 4Gi, seconds: 3600}

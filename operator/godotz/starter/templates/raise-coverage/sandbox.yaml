# What the Swarm raise-coverage is permitted. It is Blocked until this is signed: omc sign FILE --key KEY
apiVersion: godotz.ai/v1alpha1
kind: Sandbox
metadata:
  name: raise-coverage
spec:
  namespaces: [default]
  # conda-forge packages. Add what your tests need, such as nodejs=22, and keep python and coverage for the checks and the cases.
  toolchain: [python=3.12, pytest, coverage]
  # Agents reach no host.
  # FILL IN: under setup, the hosts that your dependencies come from, as host:port
  network: {allow: [], setup: []}
  limits: {cpu: 2, memory: 4Gi, processes: 1024, disk: 4Gi, seconds: 3600}

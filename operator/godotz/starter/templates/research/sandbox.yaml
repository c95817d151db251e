# What the Swarm research is permitted. It is Blocked until this is signed: omc sign FILE --key KEY
apiVersion: godotz.ai/v1alpha1
kind: Sandbox
metadata:
  name: research
spec:
  namespaces: [default]
  toolchain: [python=3.12]
  # FILL IN: the sites that it may read, as host:port
  # With "*:443" a page could have the question sent to anyone.
  network: {allow: ["en.wikipedia.org:443"]}
  limits: {cpu: 1, memory: 2Gi, processes: 256, disk: 1Gi, seconds: 1800}

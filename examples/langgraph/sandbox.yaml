# Only the setup has a network. Narrow it to your package index.
apiVersion: godotz.ai/v1alpha1
kind: Sandbox
metadata:
  name: python
spec:
  toolchain: [python=3.12, uv]
  network: {setup: ["*:443"]}

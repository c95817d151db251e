# To install a project's dependencies in workspace.setup, allow its package index here.
apiVersion: godotz.ai/v1alpha1
kind: Sandbox
metadata:
  name: coding
spec:
  toolchain: [python=3.12]

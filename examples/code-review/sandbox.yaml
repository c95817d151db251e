# To install a project's dependencies in workspace.setup, list its package index in network.setup.
apiVersion: godotz.ai/v1alpha1
kind: Sandbox
metadata:
  name: coding
spec:
  toolchain: [python=3.12]

# One namespace, no network but the gateway, no secrets, and small limits. It has no effect until it is signed.
apiVersion: godotz.ai/v1alpha1
kind: Sandbox
metadata:
  name: default
spec:
  namespaces: [default]
  isolation: [rcopy]
  limits: {cpu: 1, memory: 512Mi, processes: 64, disk: 256Mi, seconds: 300, output: 1Mi}

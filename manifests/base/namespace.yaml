apiVersion: v1
kind: Namespace
metadata:
  name: godotz-system
  labels:
    # The workers' sandbox needs a seccomp profile that the other levels forbid.
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    # It holds the signed specs, the seal key and the bundled backends' volumes.
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled

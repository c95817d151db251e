# Installs godotz from its chart.
apiVersion: v1
kind: Namespace
metadata:
  name: godotz-system
  # For the workers' sandbox.
  labels: {pod-security.kubernetes.io/enforce: privileged}
  # It holds the signed specs, the seal key and the bundled backends' volumes.
  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: godotz, namespace: godotz-system}
spec:
  url: https://git.example.com/team/godotz
  ref: {tag: v0.1.0}
  interval: 1h
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: godotz, namespace: godotz-system}
spec:
  interval: 10m
  timeout: 10m
  chart:
    spec:
      chart: manifests/chart
      sourceRef: {kind: GitRepository, name: godotz}
  values:
    trust: {domain: prod.example.com}
    image: {repository: registry.example.com/godotz}

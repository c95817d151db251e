# The chart with its default values. An overlay names the trust domain and the image; see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../chart/files/crds
  - godotz.yaml

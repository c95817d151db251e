# Installs godotz from its chart.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: godotz
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/team/godotz
    targetRevision: v0.1.0
    path: manifests/chart
    helm:
      valuesObject:
        trust: {domain: prod.example.com}
        image: {repository: registry.example.com/godotz}
  destination: {name: in-cluster, namespace: godotz-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
    managedNamespaceMetadata:
      # For the workers' sandbox.
      labels: {pod-security.kubernetes.io/enforce: privileged}

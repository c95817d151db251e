# Applies a repository that `omc init DIR --gitops argocd` has started.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: agents
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/team/agents
    targetRevision: main
    path: .
  destination: {name: in-cluster, namespace: default}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true, SkipDryRunOnMissingResource=true]
    # Until godotz's own Application has installed the CRDs.
    retry: {limit: 10}

# To look and not touch. It has no Secrets, and so no keys' tokens:
#   kubectl -n team-a create rolebinding godotz-viewer --clusterrole godotz-viewer --group team-a-guests
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: godotz-viewer
rules:
  - apiGroups: [godotz.ai]
    resources: ["*"]
    verbs: [get, list, watch]
  # Outputs, transcripts, audit entries and spend, through `omc serve`.
  - apiGroups: [godotz.ai]
    resources: [swarmruns/outputs]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps, events]
    verbs: [get, list, watch]

# To look and not touch. It has no Secrets, and so neither keys' tokens nor runs' outputs:
#   kubectl -n team-a create rolebinding godotz-viewer --clusterrole godotz-viewer --group team-a-guests
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: godotz-viewer
rules:
  - apiGroups: [godotz.ai]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps, events]
    verbs: [get, list, watch]

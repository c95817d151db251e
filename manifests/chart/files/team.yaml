# What a team needs in its own namespace:
#   kubectl -n team-a create rolebinding godotz --clusterrole godotz-team --group team-a
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: godotz-team
rules:
  - apiGroups: [godotz.ai]
    resources: [swarms, swarmruns, mutations, virtualkeys, tools, skills, repositories, alerts]
    verbs: [get, list, watch, create, update, patch, delete]
  # Outputs, transcripts, audit entries and spend, through `omc serve`.
  - apiGroups: [godotz.ai]
    resources: [swarmruns/outputs]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch]

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: godotz-operator
rules:
  - apiGroups: [godotz.ai]
    resources: ["*"]
    verbs: [get, list, watch, patch]
  # What a GitSource applies and prunes. Only administrators make GitSources.
  - apiGroups: [godotz.ai]
    resources: [alerts, fleetnodes, fleets, modelroutes, mutations, repositories, sandboxes, securitygates, skills, swarmruns, swarms, tools, virtualkeys]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  # It reads teams' credentials, and issues keys in their namespaces.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [godotz-outputs]
    verbs: [patch]
  # To stop the keys of a namespace that is being deleted.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # What could refuse a part of a commit, so that a GitSource can check it first.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings, validatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  # kopf's discovery.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: godotz-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: godotz-operator}
subjects:
  - {kind: ServiceAccount, name: godotz-operator, namespace: godotz-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "godotz.metadata" "operator" | nindent 2 }}
rules:
  # Its state records.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [update]
  # Nodes' spent auth keys.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [delete]
  # A create cannot be limited by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [godotz-operator]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "godotz.metadata" "operator" | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: godotz-operator}
subjects:
  - {kind: ServiceAccount, name: godotz-operator, namespace: godotz-system}

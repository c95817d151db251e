{{- /* After the deletion, when the operator has lost its role and cannot put a finalizer back. */}}
{{- define "godotz.hook" -}}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "godotz.metadata" "uninstall" | nindent 2 }}
  {{- include "godotz.hook" 0 | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: godotz-uninstall
  {{- include "godotz.hook" 0 | nindent 2 }}
rules:
  - apiGroups: [godotz.ai]
    resources: ["*"]
    verbs: [list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: godotz-uninstall
  {{- include "godotz.hook" 0 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: godotz-uninstall}
subjects:
  - {kind: ServiceAccount, name: godotz-uninstall, namespace: godotz-system}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "godotz.metadata" "uninstall" | nindent 2 }}
  {{- include "godotz.hook" 1 | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "godotz.selector" "uninstall" | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: godotz-uninstall
      automountServiceAccountToken: true
      {{- include "godotz.pod" (list . 65532) | nindent 6 }}
      {{- with .Values.operator.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.operator.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: uninstall
          {{- include "godotz.image" . | nindent 10 }}
          args: [uninstall]
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          {{- include "godotz.securityContext" "None" | nindent 10 }}

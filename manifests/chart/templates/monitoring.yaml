{{- define "godotz.monitoringMetadata" -}}
name: godotz
namespace: godotz-system
labels: {{- merge (dict) .Values.monitoring.labels (include "godotz.selector" "monitoring" | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "godotz.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: godotz}
  podMetricsEndpoints:
    # A metric's `namespace` is the team's, not the pod's.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "godotz.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "godotz.metadata" "dashboard" | nindent 2 }}
    grafana_dashboard: "1"
data:
  godotz.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}

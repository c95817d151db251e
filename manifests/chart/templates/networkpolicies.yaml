{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $own := dict }}
{{- range list "operator" "gateway" "worker" "server" }}
{{- $_ := set $own . (dict "podSelector" (dict "matchLabels" (include "godotz.selector" . | fromYaml))) }}
{{- end }}
{{- $runners := concat (list $own.operator $own.worker) $policy.workers }}
{{- $metrics := dict "from" $policy.scrapers "ports" (list 9090) }}
{{- $rules := dict
  "operator" (list $metrics (dict "from" $policy.clients "ports" (list 8081 8082)))
  "gateway" (list $metrics (dict "from" (concat $runners $policy.clients) "ports" (list 4000)))
  "worker" (list $metrics) }}
{{- if (include "godotz.serverValues" . | fromYaml).enabled }}
{{- $_ := set $rules "server" (list (dict "from" $policy.clients "ports" (list 8080))) }}
{{- if $policy.clients }}
{{- $_ := set $rules "operator" (append $rules.operator (dict "from" (list $own.server) "ports" (list 8081))) }}
{{- end }}
{{- end }}
{{- $callers := dict
  "temporal" $runners
  "store" $runners
  "ledger" (list $own.operator $own.gateway)
  "cache" (list $own.gateway)
  "postgresql" (list $own.operator) }}
{{- range $name, $port := include "godotz.bundled" . | fromYaml }}
{{- $_ := set $rules $name (list (dict "from" (get $callers $name) "ports" (list $port))) }}
{{- end }}

{{- range $name, $ingress := $rules }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "godotz.metadata" $name | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "godotz.selector" $name | nindent 6 }}
  {{- $egress := (get $.Values $name | default dict).egress }}
  policyTypes: [Ingress{{ if or $egress (hasKey $callers $name) }}, Egress{{ end }}]
  {{- $open := list }}
  {{- range $ingress }}
  {{- /* A rule with nobody in it would admit everybody. */}}
  {{- if .from }}
  {{- $open = append $open . }}
  {{- end }}
  {{- end }}
  {{- with $open }}
  ingress:
    {{- range . }}
    - from: {{- toYaml .from | nindent 8 }}
      ports:
        {{- range .ports }}
        - port: {{ . }}
        {{- end }}
    {{- end }}
  {{- end }}
  {{- with $egress }}
  egress:
    - to: [{podSelector: {}}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}

{{/* `helm upgrade --reuse-values` from a chart without the server brings no values for it. */}}
{{- define "godotz.serverValues" -}}
{{- if .Values.server }}
{{- toYaml .Values.server }}
{{- else -}}
enabled: true
replicas: 2
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}
ingress: {}
oidc: {}
podLabels: {}
{{- end }}
{{- end }}

{{- define "godotz.serverEnv" -}}
{{- $server := include "godotz.serverValues" . | fromYaml -}}
- {name: GODOTZ_OUTPUTS_URL, value: "http://godotz-operator.godotz-system.svc:8081"}
{{- include "godotz.env" (dict "FORWARDED_ALLOW_IPS" (join "," $server.trustedProxies)) }}
{{- with $server.oidc.clientSecret }}
{{ include "godotz.secretEnv" (list "GODOTZ_OIDC_CLIENT_SECRET" . "clientSecret") }}
{{- end }}
{{- end }}

{{- $server := include "godotz.serverValues" . | fromYaml }}
{{- if $server.enabled }}
{{- $url := or $server.url (and $server.ingress.host (print "https://" $server.ingress.host)) }}
{{- $args := list }}
{{- with $url }}
{{- $args = append $args (print "--url=" .) }}
{{- end }}
{{- if or $url $server.allowHosts }}
{{- $names := list "godotz-server" "godotz-server.godotz-system" $server.ingress.host }}
{{- range concat $names ($server.allowHosts | default list) | compact }}
{{- $args = append $args (print "--allow-host=" .) }}
{{- end }}
{{- end }}
{{- with $server.oidc }}
{{- if .issuer }}
{{- $args = concat $args (list (print "--oidc-issuer=" .issuer) (print "--oidc-client-id=" .clientId)) }}
{{- $args = append $args (join " " .scopes | print "--oidc-scopes=") }}
{{- end }}
{{- end }}
{{- include "godotz.process" (dict
  "root" .
  "name" "server"
  "own" $server
  "command" "serve"
  "sandbox" "None"
  "args" $args
  "ports" (dict "listen" 8080)
  "probed" "listen"
  "env" (list "godotz.serverEnv")
  "trustsApiServer" true) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "godotz.metadata" "server" | nindent 2 }}
  {{- with $server.serviceAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- include "godotz.selector" "server" | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: listen}
{{- if $server.ingress.host }}
---
{{ include "godotz.ingress" (list "server" $server.ingress (dict "/" "http")) }}
{{- end }}
{{- end }}

{{- if .Values.ingress.host -}}
{{ include "godotz.ingress" (list "operator" .Values.ingress (dict "/hooks" "webhooks" "/v1" "outputs")) }}
{{- end }}

{{- with .Values.ingress }}
{{- if .host -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "godotz.metadata" "operator" | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range $path, $port := dict "/hooks" "webhooks" "/v1" "outputs" }}
          - path: {{ $path }}
            pathType: Prefix
            backend:
              service: {name: godotz-operator, port: {name: {{ $port }}}}
          {{- end }}
{{- end }}
{{- end }}

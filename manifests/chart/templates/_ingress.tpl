{{/* Takes a component, its values for an Ingress, and the names of its Service's ports by path. */}}
{{- define "godotz.ingress" -}}
{{- $name := index . 0 }}
{{- $ports := index . 2 }}
{{- with index . 1 -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "godotz.metadata" $name | nindent 2 }}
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
          {{- range $path, $port := $ports }}
          - path: {{ $path }}
            pathType: Prefix
            backend:
              service: {name: godotz-{{ $name }}, port: {name: {{ $port }}}}
          {{- end }}
{{- end }}
{{- end }}

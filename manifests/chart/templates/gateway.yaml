{{- /* Calls in flight get 120 s to finish. */}}
{{- include "godotz.process" (dict
  "root" .
  "name" "gateway"
  "sandbox" "None"
  "ports" (dict "listen" 4000 "metrics" 9090)
  "probed" "listen"
  "env" (list "godotz.ledgerEnv" "godotz.cacheEnv")
  "pod" "terminationGracePeriodSeconds: 140") }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "godotz.metadata" "gateway" | nindent 2 }}
  {{- with .Values.gateway.serviceAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- include "godotz.selector" "gateway" | nindent 4 }}
  ports:
    - {name: http, port: 4000, targetPort: listen}

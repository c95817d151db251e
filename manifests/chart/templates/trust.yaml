apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "godotz.metadata" "trust" | nindent 2 }}
  annotations: {{- include "godotz.keep" . | nindent 4 }}
data:
  {{- with .Values.trust }}
  domain: {{ quote .domain }}
  threshold: {{ quote .threshold }}
  requireTouch: {{ quote .requireTouch }}
  {{- /* A key that the chart does not render is one that no upgrade touches. */}}
  {{- with .allowedSigners }}
  allowed_signers: {{ print (join "\n" .) "\n" | quote }}
  {{- end }}
  {{- end }}

{{- define "godotz.temporal" -}}
command:
  - temporal
  - server
  - start-dev
  - --headless
  - --log-level=warn
  - --ip=0.0.0.0
  - --port=7233
  - --db-filename=/data/temporal.db
  - --namespace={{ .Values.temporal.namespace }}
  - --dynamic-config-value=history.transferProcessorMaxPollRPS=1000
  - --dynamic-config-value=system.enableActivityEagerExecution=true
  - --dynamic-config-value=frontend.enableServerVersionCheck=false
env:
  - {name: HOME, value: /tmp}
  - {name: TEMPORAL_VERSION_CHECK_DISABLED, value: "1"}
readinessProbe:
  tcpSocket: {port: main}
{{- end }}

{{- include "godotz.server" (dict "root" . "name" "temporal" "user" 1000) }}

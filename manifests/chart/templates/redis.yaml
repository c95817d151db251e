{{/* Takes the password's key, the port and more options. The password goes by stdin, since a command line is public. */}}
{{- define "godotz.redis" -}}
command:
  - sh
  - -c
  - |
    exec redis-server - --bind 0.0.0.0 --port {{ index . 1 }} --save '' {{ index . 2 }} <<END
    requirepass $REDISCLI_AUTH
    END
env:
  {{- include "godotz.secretEnv" (list "REDISCLI_AUTH" "godotz-credentials" (first .)) | nindent 2 }}
readinessProbe:
  exec:
    command: [sh, -c, "redis-cli -p {{ index . 1 }} ping | grep -q PONG"]
  timeoutSeconds: 5
{{- end }}

{{- define "godotz.ledger" -}}
{{ include "godotz.redis" (list "ledgerPassword" 6379 "--appendonly yes --appendfsync always --maxmemory-policy noeviction") }}
{{- end }}

{{- define "godotz.cache" -}}
{{ include "godotz.redis" (list "cachePassword" 6380 (printf "--maxmemory %s --maxmemory-policy allkeys-lru" .Values.cache.bundled.maxMemory)) }}
{{- end }}

{{- include "godotz.server" (dict "root" . "name" "ledger" "user" 999) }}
---
{{ include "godotz.server" (dict "root" . "name" "cache" "user" 999) }}

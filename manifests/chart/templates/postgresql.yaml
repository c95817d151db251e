{{- define "godotz.postgresql" -}}
command:
  - sh
  - -ec
  - |
    # Renamed when it is whole, so that a crash in the first start leaves no half database.
    if [ ! -d database ]; then
      rm -rf new
      printf %s "$PASSWORD" | initdb --username=godotz --pwfile=/dev/stdin --auth-host=scram-sha-256 \
        --auth-local=trust --encoding=UTF8 --locale=C new
      echo 'host all all all scram-sha-256' >> new/pg_hba.conf
      mv new database
    fi
    # Mounting a volume may open it to the group, which PostgreSQL refuses.
    chmod 700 database
    exec postgres -D database -h 0.0.0.0 -p 5432 -k /tmp
env:
  {{- include "godotz.secretEnv" (list "PASSWORD" "godotz-credentials" "postgresqlPassword") | nindent 2 }}
readinessProbe:
  exec:
    command: [pg_isready, --host=127.0.0.1, --port=5432, --username=godotz, --dbname=postgres]
  timeoutSeconds: 5
{{- end }}

{{- include "godotz.server" (dict "root" . "name" "postgresql" "user" 999) }}

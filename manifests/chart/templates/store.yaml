{{- define "godotz.store" -}}
# Only S3 asks for a key, so the rest listens on loopback.
command:
  - weed
  - server
  - -dir=/data
  - -ip=127.0.0.1
  - -ip.bind=127.0.0.1
  - -master.port=9333
  - -master.port.grpc=19333
  - -master.raftHashicorp
  - -master.telemetry=false
  - -master.volumeSizeLimitMB=256
  - -volume.port=9340
  - -volume.port.grpc=19340
  - -volume.max=0
  - -filer.port=8888
  - -filer.port.grpc=18888
  - -s3
  - -s3.ip.bind=0.0.0.0
  - -s3.port=8333
  - -s3.port.grpc=18333
  - -s3.port.iceberg=0
env:
  {{- include "godotz.bundledStoreKeys" . | nindent 2 }}
# It has started once it has the bucket.
startupProbe:
  exec:
    command:
      - sh
      - -c
      - |
        ask() { echo "$1" | timeout 10 weed shell -master=127.0.0.1:9333.19333 -filer=127.0.0.1:8888.18888; }
        ask s3.bucket.list | grep -qw godotz || { ask 's3.bucket.create -name godotz'; false; }
  periodSeconds: 3
  timeoutSeconds: 25
  failureThreshold: 100
readinessProbe:
  httpGet: {path: /status, port: main}
  timeoutSeconds: 5
{{- end }}

{{- include "godotz.server" (dict "root" . "name" "store" "user" 1000) }}

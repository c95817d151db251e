{{/* A bundled backend, unless an external one is named. Takes root, name and user; "godotz.<name>" has the container. */}}
{{- define "godotz.server" -}}
{{- $own := (index .root.Values .name).bundled }}
{{- $port := index (include "godotz.bundled" .root | fromYaml) .name }}
{{- if $port -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "godotz.metadata" .name | nindent 2 }}
  {{- with $own.serviceAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- include "godotz.selector" .name | nindent 4 }}
  ports:
    - {name: main, port: {{ $port }}, targetPort: main}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "godotz.metadata" .name | nindent 2 }}
spec:
  serviceName: godotz-{{ .name }}
  selector:
    matchLabels: {{- include "godotz.selector" .name | nindent 6 }}
  template:
    metadata:
      labels: {{- include "godotz.selector" .name | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "godotz.pod" (list .root .user) | nindent 6 }}
      containers:
        - name: {{ .name }}
          image: {{ quote $own.image }}
          workingDir: /data
          {{- include (print "godotz." .name) .root | trim | nindent 10 }}
          ports:
            - {name: main, containerPort: {{ $port }}}
          livenessProbe:
            tcpSocket: {port: main}
            initialDelaySeconds: 120
            failureThreshold: 6
          resources: {{- toYaml $own.resources | nindent 12 }}
          {{- include "godotz.securityContext" "None" | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes:
        - {name: tmp, emptyDir: {}}
  {{- if not $own.storage }}
        - {name: data, emptyDir: {}}
  {{- else }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .root.Values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $own.storage }}}
  {{- end }}
{{- end }}
{{- end }}

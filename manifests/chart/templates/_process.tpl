{{/*
One of godotz's own processes: a ServiceAccount, a Deployment and, for several, a PodDisruptionBudget.
Takes root, name, sandbox, args, ports, probed (a port's name), env, and perhaps seal (a volume), secrets (to mount, by
folder), pod (more fields), own (its values), command, and trustsApiServer (for its authority, without a token).
*/}}
{{- define "godotz.process" -}}
{{- $values := .root.Values }}
{{- $own := .own | default (index $values .name) }}
{{- $hasToken := eq .name "operator" }}
{{- $files := dict }}
{{- with $values.caBundle }}
{{- $_ := set $files "ca" (dict "configMap" (dict "name" .)) }}
{{- end }}
{{- with $own.identityFiles }}
{{- $_ := set $files "identity" (dict "projected" (dict "sources" . "defaultMode" 288)) }}
{{- end }}
{{- $secrets := .secrets | default dict }}
{{- if .seal }}
{{- $_ := set $files "seal" (fromYaml .seal) }}
{{- $_ := set $secrets "temporal-ca" $values.temporal.tls.caSecret }}
{{- $_ := set $secrets "temporal-client" $values.temporal.tls.clientSecret }}
{{- end }}
{{- range $name, $secret := $secrets }}
{{- if $secret }}
{{- $_ := set $files $name (dict "secret" (dict "secretName" $secret "defaultMode" 288)) }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "godotz.metadata" .name | nindent 2 }}
  {{- with $own.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "godotz.metadata" .name | nindent 2 }}
spec:
  {{- if not (kindIs "invalid" $own.replicas) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "godotz.selector" .name | nindent 6 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {{- merge (include "godotz.selector" .name | fromYaml) $own.podLabels | toYaml | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: godotz-{{ .name }}
      automountServiceAccountToken: {{ $hasToken }}
      {{- include "godotz.pod" (list .root 65532) | nindent 6 }}
      {{- if eq .sandbox "UserNamespace" }}
      hostUsers: false
      {{- end }}
      {{- with $own.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $own.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "godotz.selector" .name | nindent 14 }}
      {{- with trim (.pod | default "") }}
      {{- nindent 6 . }}
      {{- end }}
      {{- if $own.cacheSeed }}
      initContainers:
        - name: seed-cache
          {{- include "godotz.image" .root | nindent 10 }}
          command: [sh, -ec]
          args:
            - mkdir -p .cache/godotz && cp -Rf /run/godotz/seed/harnesses /run/godotz/seed/programs .cache/godotz
          workingDir: /home/godotz
          resources: {{- toYaml $own.resources | nindent 12 }}
          {{- include "godotz.securityContext" "None" | nindent 10 }}
          volumeMounts:
            - {name: home, mountPath: /home/godotz}
            - {name: seed, mountPath: /run/godotz/seed, readOnly: true}
      {{- end }}
      containers:
        - name: {{ .name }}
          {{- include "godotz.image" .root | nindent 10 }}
          args:
            - {{ .command | default .name }}
            {{- range $flag, $port := .ports }}
            - --{{ $flag }}=0.0.0.0:{{ $port }}
            {{- end }}
            {{- range .args }}
            - {{ quote . }}
            {{- end }}
          ports:
            {{- range $flag, $port := .ports }}
            - {name: {{ $flag }}, containerPort: {{ $port }}}
            {{- end }}
          env:
            {{- range .env }}
            {{- with include . $.root | trim }}
            {{- nindent 12 . }}
            {{- end }}
            {{- end }}
            {{- if $values.caBundle }}
            {{- range list "SSL_CERT_FILE" "GIT_SSL_CAINFO" "NIX_SSL_CERT_FILE" "PGSSLROOTCERT" }}
            - {name: {{ . }}, value: /run/godotz/ca/ca.crt}
            {{- end }}
            {{- end }}
            {{- with include "godotz.proxyEnv" .root | trim }}
            {{- nindent 12 . }}
            {{- end }}
            {{- with $own.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          startupProbe:
            {{- /* A worker that lacks its sandbox still takes model calls, and a restart would mend nothing. */}}
            httpGet: {path: /health/{{ eq .name "worker" | ternary "liveness" "readiness" }}, port: {{ .probed }}}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /health/readiness, port: {{ .probed }}}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health/liveness, port: {{ .probed }}}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- if ne .name "worker" }}
          # Until its Service has stopped sending it requests.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          resources: {{- toYaml $own.resources | nindent 12 }}
          {{- include "godotz.securityContext" .sandbox | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: home, mountPath: /home/godotz}
            {{- range $name, $_ := $files }}
            - {name: {{ $name }}, mountPath: /run/godotz/{{ $name }}, readOnly: true}
            {{- end }}
            {{- if .trustsApiServer }}
            - {name: api-server, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: home, emptyDir: {}}
        {{- if .trustsApiServer }}
        - {name: api-server, configMap: {name: kube-root-ca.crt}}
        {{- end }}
        {{- with $own.cacheSeed }}
        - name: seed
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- range $name, $source := $files }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
{{- if ne (toString $own.replicas) "1" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "godotz.metadata" .name | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "godotz.selector" .name | nindent 6 }}
{{- end }}
{{- end }}

{{/* These take a component's name. */}}
{{- define "godotz.selector" -}}
app.kubernetes.io/name: godotz
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "godotz.metadata" -}}
name: godotz-{{ . }}
namespace: godotz-system
labels:
  {{- include "godotz.selector" . | nindent 2 }}
{{- end }}

{{/* Takes a variable, a Secret and a key. */}}
{{- define "godotz.secretEnv" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 }}}
{{- end }}

{{/* Takes a map of variables, and leaves the empty ones out. */}}
{{- define "godotz.env" -}}
{{- range $name, $value := . }}
{{- if $value }}
- {name: {{ $name }}, value: {{ $value | toString | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "godotz.image" -}}
{{- with .Values.image -}}
image: {{ if .digest }}{{ printf "%s@%s" .repository .digest | quote }}{{ else }}{{ printf "%s:%s" .repository (.tag | default $.Chart.AppVersion) | quote }}{{ end }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/* Takes the root and a user id. */}}
{{- define "godotz.pod" -}}
{{- $user := index . 1 -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ $user }}
  runAsGroup: {{ $user }}
  fsGroup: {{ $user }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
Takes a sandbox mode. bubblewrap and Nix make user namespaces and mount in them, which the runtime's seccomp and
AppArmor profiles forbid, and the kernel mounts a new /proc only where none of the old one is masked.
*/}}
{{- define "godotz.securityContext" -}}
securityContext:
  readOnlyRootFilesystem: true
  {{- if eq . "Privileged" }}
  privileged: true
  {{- else }}
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  {{- end }}
  {{- if eq . "UserNamespace" }}
  procMount: Unmasked
  {{- end }}
  {{- if ne . "None" }}
  seccompProfile: {type: Unconfined}
  appArmorProfile: {type: Unconfined}
  {{- end }}
{{- end }}

{{/* What outlives the release. */}}
{{- define "godotz.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Delete=false,Prune=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/* The backends that the chart runs, each with its port. */}}
{{- define "godotz.bundled" -}}
{{- with .Values }}
{{ if not .temporal.address }}temporal: 7233{{ end }}
{{ if not .ledger.urlSecret }}ledger: 6379{{ end }}
{{ if and .cache.enabled (not .cache.urlSecret) }}cache: 6380{{ end }}
{{ if not .postgresql.urlSecret }}postgresql: 5432{{ end }}
{{ if not .store.url }}store: 8333{{ end }}
{{- end }}
{{- end }}

{{ .Files.Get "files/team.yaml" }}
{{- if .Values.admissionWarnings }}
---
{{ .Files.Get "files/signatures.yaml" }}
{{- end }}

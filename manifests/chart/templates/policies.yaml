{{ .Files.Get "files/team.yaml" }}
---
{{ .Files.Get "files/viewer.yaml" }}
---
{{ .Files.Get "files/decisions.yaml" }}
{{- if .Values.admissionWarnings }}
---
{{ .Files.Get "files/signatures.yaml" }}
{{- end }}

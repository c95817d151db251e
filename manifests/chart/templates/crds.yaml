{{- /* Not in Helm's crds/ folder, which it never upgrades. Each file is named for a plural. */}}
{{- range $path, $_ := .Files.Glob "files/crds/*s.yaml" }}
{{- $definition := $.Files.Get $path | fromYaml }}
{{- $_ := set $definition.metadata "annotations" (include "godotz.keep" . | fromYaml) }}
---
{{ toYaml $definition }}
{{- end }}

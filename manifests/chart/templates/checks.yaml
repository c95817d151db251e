{{- /* What the schema cannot say, or not as clearly. */}}
{{- if ne .Release.Namespace "godotz-system" }}
{{- fail "godotz runs in the namespace godotz-system. Add: --namespace godotz-system --create-namespace" }}
{{- end }}
{{- with .Values }}
{{- if has .trust.domain (list "" "local") }}
{{- fail "trust.domain: name one that no other cluster uses, such as --set trust.domain=prod.example.com" }}
{{- end }}
{{- if and (not .temporal.address) (or .temporal.apiKeySecret (values .temporal.tls | compact)) }}
{{- fail "temporal: the bundled server has no TLS or API key. Set temporal.address." }}
{{- end }}
{{- if and (not .store.url) (or .store.endpoint .store.credentialsSecret) }}
{{- fail "store: endpoint and credentialsSecret are for an external store. Set store.url." }}
{{- end }}
{{- if and .cache.enabled .cache.urlSecret (eq .cache.urlSecret .ledger.urlSecret) }}
{{- fail "cache.urlSecret: the ledger's Redis must hold no cache. Name another, or set cache.enabled=false." }}
{{- end }}
{{- if and .tailscale.authKeySecret (eq .operator.nixSandbox "UserNamespace") }}
{{- fail "operator.nixSandbox: Tailscale cannot make its interface in a user namespace. Use Privileged." }}
{{- end }}
{{- with (.server).oidc }}
{{- if and (or .issuer .clientId .clientSecret) (not (and .issuer .clientId)) }}
{{- fail "server.oidc: set both issuer and clientId." }}
{{- end }}
{{- end }}
{{- /* An older API server drops hostUsers and procMount without a word. */}}
{{- $version := $.Capabilities.KubeVersion.Version }}
{{- /* Only a cluster tells of kinds. Without one, the version is that which Helm was built for. */}}
{{- $hasCluster := $.Capabilities.APIVersions.Has "apps/v1/Deployment" }}
{{- if and $hasCluster (not .skipVersionCheck) (semverCompare "<1.33.0-0" $version) }}
{{- range $name, $mode := dict "worker.sandbox" .worker.sandbox "operator.nixSandbox" .operator.nixSandbox }}
{{- if eq $mode "UserNamespace" }}
{{- fail (printf "%s: UserNamespace needs Kubernetes 1.33, and this is %s. Use Privileged or None. If you have turned on the feature gates UserNamespacesSupport and ProcMountType, set skipVersionCheck=true." $name $version) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The values over files/defaults.yaml, as JSON. */}}
{{- define "autofission.values" -}}
{{- mergeOverwrite (.Files.Get "files/defaults.yaml" | fromYaml) (deepCopy .Values) | toJson }}
{{- end }}

{{/*
The Python tool's image rejects this chart's arguments, and --reuse-values carries it over unasked.
So its repository and its 0.0.x tags give way to this chart's. A mirror is the user's to change.
*/}}
{{- define "autofission.image" -}}
{{- $image := (include "autofission.values" . | fromJson).image }}
{{- $own := (.Files.Get "files/defaults.yaml" | fromYaml).image.repository }}
{{- $repository := include "autofission.hasPythonRepository" . | empty | ternary $image.repository $own }}
{{- $tag := $image.tag | default .Chart.AppVersion | toString }}
{{- if and (eq $repository $own) (include "autofission.hasPythonTag" .) }}
{{- $tag = .Chart.AppVersion }}
{{- end }}
{{- $repository }}:{{ $tag }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "autofission.hasPythonRepository" -}}
{{- if (.Values.image).repository | toString | hasSuffix "/pomponchik/autofission" }}true{{ end }}
{{- end }}

{{- define "autofission.hasPythonTag" -}}
{{- if (.Values.image).tag | toString | regexMatch "^v?0\\.0\\." }}true{{ end }}
{{- end }}

{{/*
Takes (list . "group/version"). Only a real cluster's discovery lists kinds, so without a cluster
nothing is lacking.
*/}}
{{- define "autofission.clusterLacks" -}}
{{- $apis := (first .).Capabilities.APIVersions }}
{{- if and ($apis.Has "apps/v1/Deployment") (not ($apis.Has (last .))) }}true{{ end }}
{{- end }}

{{/* Stops on values that the schema cannot judge, or not with a remedy. */}}
{{- define "autofission.validate" -}}
{{- $values := include "autofission.values" . | fromJson }}
{{- $webhook := $values.webhook }}
{{- if and (not $values.leaderElection.enabled) (gt (int $values.replicaCount) 1) }}
{{- fail "Without leader election every replica would write. Set replicaCount=1 or leaderElection.enabled=true." }}
{{- end }}
{{- if and $values.hostNetwork (has 10250 (list (int $values.metrics.port) (ternary (int $webhook.port) 0 $webhook.enabled))) }}
{{- fail "With hostNetwork, port 10250 is the kubelet's. Choose ports that are free on the nodes, such as webhook.port=10260 and metrics.port=10261." }}
{{- end }}
{{- $monitor := ($values.metrics.serviceMonitor).create }}
{{- $rule := $values.metrics.prometheusRule | default dict }}
{{- if and (or $monitor $rule.create) (include "autofission.clusterLacks" (list . "monitoring.coreos.com/v1")) }}
{{- fail "This cluster has no Prometheus Operator. Install it, or turn off metrics.serviceMonitor.create and metrics.prometheusRule.create." }}
{{- end }}
{{- if and $rule.create (not $monitor) (not $rule.selector) }}
{{- fail "The alerts cannot tell which series are this release's. Set metrics.serviceMonitor.create=true, or metrics.prometheusRule.selector to the labels of your own scrape job." }}
{{- end }}
{{- if include "autofission.usesTiers" . }}
{{- include "autofission.validateClasses" . }}
{{- end }}
{{- if $webhook.enabled }}
{{- if eq (int $webhook.port) (int $values.metrics.port) }}
{{- fail "webhook.port and metrics.port are equal. Give each a port of its own." }}
{{- end }}
{{- $bundle := $webhook.certificate.caBundle | default "" }}
{{- if contains "PRIVATE KEY" $bundle }}
{{- fail "webhook.certificate.caBundle holds a private key, which would be published. Pass ca.crt alone." }}
{{- end }}
{{- if eq $webhook.certificate.mode "existingSecret" }}
{{- if not (contains "-----BEGIN CERTIFICATE-----" $bundle) }}
{{- fail "webhook.certificate.mode=existingSecret needs the CA in PEM, not in base64 or as a path. Pass --set-file webhook.certificate.caBundle=certs/ca.crt; `autofission certs` writes that file." }}
{{- end }}
{{- else }}
{{- if include "autofission.clusterLacks" (list . "cert-manager.io/v1") }}
{{- fail "This cluster has no cert-manager, which issues the webhook's certificate by default. Install cert-manager; or bring a certificate with webhook.certificate.mode=existingSecret (`autofission certs` makes one and prints the commands); or run without the webhook, with webhook.enabled=false." }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

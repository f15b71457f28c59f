{{- /* Stops on values that the schema cannot judge, or not with a remedy. By its name, Helm renders it first. */}}
{{- if not (and .Values.drain .Values.tiers .Values.webhook) }}
{{- fail "This chart's defaults are missing, as after --reuse-values from an older chart. Pass --reset-then-reuse-values (Helm 3.14 and later) or your values file instead." }}
{{- end }}
{{- if or (.Values.image.repository | toString | hasSuffix "/pomponchik/autofission") (.Values.image.tag | toString | regexMatch "^v?0\\.0\\.") }}
{{- fail "image.repository or image.tag names the Python tool's image, which cannot run under this chart. Remove those values, or name an image of this version." }}
{{- end }}
{{- /* YAML has read 1.10 as 1.1, and 2.0 as 2. */}}
{{- if and (kindIs "float64" .Values.image.tag) (not (regexMatch "^[0-9]{3,15}$" (include "autofission.tag" .))) }}
{{- fail "image.tag is a bare number, and YAML may have changed its digits. Put it in quotes." }}
{{- end }}
{{- if .Values.priorityClasses.webhook }}
{{- fail "priorityClasses.webhook is gone: Autofission's Pods have no class, and take surplus room. Remove that value. To give them a class of your own, set priorityClassName." }}
{{- end }}
{{- $webhook := $.Values.webhook }}
{{- if and (not $.Values.leaderElection.enabled) (gt (int $.Values.replicaCount) 1) }}
{{- fail "Without leader election every replica would write. Set replicaCount=1 or leaderElection.enabled=true." }}
{{- end }}
{{- if and $.Values.hostNetwork (has 10250 (list (int $.Values.metrics.port) (ternary (int $webhook.port) 0 $webhook.enabled))) }}
{{- fail "With hostNetwork, port 10250 is the kubelet's. Choose ports that are free on the nodes, such as webhook.port=10260 and metrics.port=10261." }}
{{- end }}
{{- $monitor := $.Values.metrics.serviceMonitor.create }}
{{- $rule := $.Values.metrics.prometheusRule | default dict }}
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
{{- if eq (int $webhook.port) (int $.Values.metrics.port) }}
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

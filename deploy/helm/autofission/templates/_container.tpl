{{/* Takes the webhook or the metrics values. */}}
{{- define "autofission.address" -}}
{{- $host := trimAll "[]" .bindAddress }}
{{- contains ":" $host | ternary (printf "[%s]" $host) $host }}:{{ int .port }}
{{- end }}

{{- define "autofission.args" -}}
{{- $controller := .Values.controller }}
{{- $switches := list "--in-cluster" }}
{{- $flags := dict
  "state-directory" "/var/run/autofission"
  "metrics-address" (include "autofission.address" .Values.metrics)
  "max-age-seconds" .Values.readinessProbe.maxAgeSeconds
}}
{{- range list
  "intervalSeconds" "requestTimeoutSeconds" "retryAttempts" "managedLabel" "managedValue"
  "fissionNamespace" "functionNamespace" "fetcherCpuRequest" "fetcherMemoryRequest"
  "writeTo" "sharing" "minFreeCpu" "minFreeMemory" "yieldSeconds" "settleSeconds" "logLevel" "logFormat"
}}
{{- $_ := set $flags (kebabcase .) (get $controller .) }}
{{- end }}
{{- range list "includeTaintedNodes" "dryRun" }}
{{- if get $controller . }}
{{- $switches = append $switches (print "--" (kebabcase .)) }}
{{- end }}
{{- end }}
{{- if $controller.requireRuntimePriorityClass }}
{{- $_ := set $flags "runtime-priority-class" (include "autofission.priorityClassName" (list . "runtime")) }}
{{- end }}
{{- if .Values.leaderElection.enabled }}
{{- $switches = append $switches "--leader-elect" }}
{{- $_ := set $flags "lease-name" (include "autofission.fullname" .) }}
{{- $_ := set $flags "lease-namespace" .Release.Namespace }}
{{- end }}
{{- if .Values.webhook.enabled }}
{{- $_ := set $flags "webhook-address" (include "autofission.address" .Values.webhook) }}
{{- $_ := set $flags "tls-cert-file" "/etc/autofission/tls/tls.crt" }}
{{- $_ := set $flags "tls-private-key-file" "/etc/autofission/tls/tls.key" }}
{{- $_ := set $flags "shutdown-delay-seconds" .Values.webhook.shutdownDelaySeconds }}
{{- end }}
{{- if include "autofission.usesTiers" . }}
{{- $_ := set $flags "base-priority-class" (include "autofission.priorityClassName" (list . "base")) }}
{{- $_ := set $flags "surplus-priority-class" (include "autofission.priorityClassName" (list . "surplus")) }}
{{- $_ := set $flags "burst-priority-class" (include "autofission.priorityClassName" (list . "runtime")) }}
{{- $_ := set $flags "max-surplus-grace-seconds" .Values.tiers.maxSurplusGraceSeconds }}
{{- $_ := set $flags "surplus-node-selector" .Values.tiers.surplusNodeSelector }}
{{- end }}
{{- if include "autofission.usesDrain" . }}
{{- $_ := set $flags "drain-image" (.Values.drain.image | default (include "autofission.image" .)) }}
{{- end }}
{{- $args := $switches }}
{{- range $flag, $value := $flags }}
{{- /* toJson keeps 0, and writes a large number without an exponent. */}}
{{- if not (has (toJson $value) (list "null" `""`)) }}
{{- $args = append $args (printf "--%s=%s" $flag (kindIs "string" $value | ternary $value (toJson $value))) }}
{{- end }}
{{- end }}
{{- concat $args (.Values.extraArgs | default list) | toYaml }}
{{- end }}

{{/* Takes (list .Values "readinessProbe" "/readyz"). */}}
{{- define "autofission.probe" -}}
{{- $values := first . }}
{{- $request := dict "path" (last .) "port" "metrics" }}
{{- $host := trimAll "[]" $values.metrics.bindAddress }}
{{- if and $values.hostNetwork (has $host (list "127.0.0.1" "::1")) }}
{{- $_ := set $request "host" $host }}
{{- end }}
{{- $timing := omit (get $values (index . 1) | default dict) "maxAgeSeconds" }}
{{- set $timing "httpGet" $request | toYaml }}
{{- end }}

{{/* The fields of a Pod's spec that the controller and the hook share. */}}
{{- define "autofission.podSettings" -}}
{{- $fields := dict "priorityClassName" (include "autofission.ownClass" .) "securityContext" .Values.podSecurityContext }}
{{- range $field, $value := merge $fields (pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity") }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

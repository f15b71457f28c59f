{{/* Names and selector labels equal the Python tool's chart's, so that its releases upgrade in place. */}}
{{- define "autofission.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "autofission.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name }}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name) }}
{{- .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Unlike a release's name, a Service's has no dots and starts with a letter. */}}
{{- define "autofission.serviceName" -}}
{{- $name := include "autofission.fullname" . | replace "." "-" }}
{{- regexMatch "^[a-z]" $name | ternary $name (print "af-" $name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "autofission.metricsName" -}}
{{- include "autofission.serviceName" . | trunc 55 | trimSuffix "-" }}-metrics
{{- end }}

{{- define "autofission.serviceAccountName" -}}
{{- $account := .Values.serviceAccount | default dict }}
{{- if not (or $account.create $account.name) }}
{{- fail "serviceAccount.create is false, so set serviceAccount.name to an account that exists." }}
{{- end }}
{{- $account.name | default (include "autofission.fullname" .) }}
{{- end }}

{{- define "autofission.secretName" -}}
{{- $.Values.webhook.certificate.secretName | default (print (include "autofission.fullname" .) "-tls") }}
{{- end }}

{{- define "autofission.selectorLabels" -}}
app.kubernetes.io/name: {{ include "autofission.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "autofission.labels" -}}
{{ include "autofission.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Takes (list . $moreLabels). The chart's own labels win. */}}
{{- define "autofission.labelsWith" -}}
{{- merge (include "autofission.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}

{{/* The metadata of a namespaced object that bears the full name. */}}
{{- define "autofission.metadata" -}}
name: {{ include "autofission.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "autofission.labels" . | nindent 2 }}
{{- end }}

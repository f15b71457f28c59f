{{/*
Takes (list . $name $weight). The hooks run after the release's objects are gone, so that neither the
controller nor its webhook can undo them.
*/}}
{{- define "autofission.hookMetadata" -}}
name: {{ index . 1 | quote }}
labels:
  {{- include "autofission.labels" (first .) | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- define "autofission.hookName" -}}
{{- include "autofission.fullname" . | trunc 55 | trimSuffix "-" }}-restore
{{- end }}

{{/* The ServiceAccount of the hook's Job, if it can have one. */}}
{{- define "autofission.hookAccount" -}}
{{- if .Values.rbac.create }}{{ include "autofission.hookName" . }}
{{- else if not .Values.serviceAccount.create }}{{ include "autofission.serviceAccountName" . }}
{{- end }}
{{- end }}

{{/* Takes (list . $name). */}}
{{- define "autofission.webhookMetadata" -}}
{{- $root := first . -}}
name: {{ last . | quote }}
labels:
  {{- include "autofission.labels" $root | nindent 2 }}
{{- if include "autofission.usesCertManager" $root }}
annotations:
  cert-manager.io/inject-ca-from: {{ $root.Release.Namespace }}/{{ include "autofission.fullname" $root }}
{{- end }}
{{- end }}

{{/* Takes (list . $route). */}}
{{- define "autofission.clientConfig" -}}
{{- $root := first . }}
{{- $webhook := $root.Values.webhook -}}
service:
  name: {{ include "autofission.serviceName" $root | quote }}
  namespace: {{ $root.Release.Namespace | quote }}
  port: {{ int $webhook.service.port }}
  path: /{{ last . }}
{{- if eq $webhook.certificate.mode "existingSecret" }}
caBundle: {{ $webhook.certificate.caBundle | default "" | b64enc | quote }}
{{- end }}
{{- end }}

{{/* A webhook for Functions. Takes (list . "mutate") or (list . "validate"). */}}
{{- define "autofission.webhookConfiguration" -}}
{{- $root := first . }}
{{- $route := last . }}
{{- $webhook := $root.Values.webhook }}
{{- $key := $root.Values.controller.managedLabel | default "autoscaling.fission.io/cluster-capacity" | quote }}
{{- $self := printf "system:serviceaccount:%s:%s" $root.Release.Namespace (include "autofission.serviceAccountName" $root) -}}
metadata:
  {{- include "autofission.webhookMetadata" (list $root (include "autofission.fullname" $root)) | nindent 2 }}
webhooks:
  - name: {{ $route }}.autoscaling.fission.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ if $root.Values.controller.dryRun }}Ignore{{ else }}{{ $webhook.failurePolicy }}{{ end }}
    timeoutSeconds: {{ int $webhook.timeoutSeconds }}
    {{- if eq $route "mutate" }}
    reinvocationPolicy: Never
    {{- end }}
    clientConfig:
      {{- include "autofission.clientConfig" . | nindent 6 }}
    rules:
      - apiGroups: [fission.io]
        apiVersions: [v1]
        resources: [functions]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    {{- /* An objectSelector cannot see annotations. Any value matches, so a near miss draws a warning. */}}
    matchConditions:
      - name: carries-the-opt-in-key
        expression: >-
          [object, oldObject].exists(o, o != null && has(o.metadata) && (
          (has(o.metadata.labels) && {{ $key }} in o.metadata.labels) ||
          (has(o.metadata.annotations) && {{ $key }} in o.metadata.annotations)))
      - name: not-terminating
        expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
      - name: not-an-own-write
        expression: >-
          !(request.operation == "UPDATE" && request.userInfo.username == {{ quote $self }} &&
          has(request.options.fieldManager) && request.options.fieldManager == "autofission")
{{- end }}

{{/* Not empty when Pods are given tiers. */}}
{{- define "autofission.usesTiers" -}}
{{- if and .Values.webhook.enabled .Values.tiers.enabled }}true{{ end }}
{{- end }}

{{/* Not empty when replicas get a drain. */}}
{{- define "autofission.usesDrain" -}}
{{- if .Values.drain.enabled }}{{ include "autofission.usesTiers" . }}{{ end }}
{{- end }}

{{/* Not empty when cert-manager issues the certificate. */}}
{{- define "autofission.usesCertManager" -}}
{{- $webhook := .Values.webhook }}
{{- if and $webhook.enabled (eq $webhook.certificate.mode "certManager") }}true{{ end }}
{{- end }}

{{/* Not empty when the release has a CA of its own. */}}
{{- define "autofission.usesOwnCa" -}}
{{- if not .Values.webhook.certificate.issuerRef }}{{ include "autofission.usesCertManager" . }}{{ end }}
{{- end }}

{{- if $.Values.webhook.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "autofission.webhookConfiguration" (list . "mutate") }}
{{- end }}

{{- if $.Values.webhook.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "autofission.webhookConfiguration" (list . "validate") }}
{{- end }}

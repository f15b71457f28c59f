{{- if include "autofission.isConfined" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "autofission.fullname" . | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
spec:
  policyName: {{ include "autofission.fullname" . | quote }}
  validationActions: [Deny]
{{- end }}

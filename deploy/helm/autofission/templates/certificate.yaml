{{- if include "autofission.usesCertManager" . }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "autofission.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "autofission.secretName" . | quote }}
  dnsNames:
    - {{ include "autofission.serviceName" . }}.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  duration: {{ $.Values.webhook.certificate.duration }}
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    {{- with $.Values.webhook.certificate.issuerRef }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    group: cert-manager.io
    kind: Issuer
    name: {{ include "autofission.fullname" . }}-ca
    {{- end }}
{{- end }}

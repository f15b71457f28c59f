{{- if include "autofission.usesOwnCa" . }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ include "autofission.fullname" . }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: Autofission webhook CA
  secretName: {{ include "autofission.fullname" . }}-ca
  duration: {{ $.Values.webhook.certificate.caDuration }}
  privateKey:
    algorithm: ECDSA
    size: 256
    {{- /* With one key throughout, certificates from before and after a renewal verify alike. */}}
    rotationPolicy: Never
  issuerRef:
    group: cert-manager.io
    kind: Issuer
    name: {{ include "autofission.fullname" . }}-selfsigned
{{- end }}

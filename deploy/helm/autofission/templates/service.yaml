{{- if $.Values.webhook.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "autofission.serviceName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
spec:
  {{- with $.Values.webhook.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector:
    {{- include "autofission.selectorLabels" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ int $.Values.webhook.service.port }}
      protocol: TCP
      {{- /* By name, so that during an upgrade a Pod without the port is no endpoint. */}}
      targetPort: webhook
{{- end }}

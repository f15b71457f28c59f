{{- if $.Values.metrics.serviceMonitor.create }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "autofission.metricsName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  {{- /* A replica that cannot sync is not ready, and is the one whose metrics matter. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "autofission.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ int $.Values.metrics.port }}
      protocol: TCP
      targetPort: metrics
{{- end }}

{{- $monitor := .Values.metrics.serviceMonitor | default dict }}
{{- if $monitor.create }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "autofission.metricsName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "autofission.labelsWith" (list . $monitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "autofission.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      path: /metrics
      {{- with $monitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}

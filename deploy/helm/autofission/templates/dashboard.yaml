{{- $dashboard := .Values.metrics.dashboard | default dict }}
{{- if $dashboard.create }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "autofission.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "autofission.labelsWith" (list . ($dashboard.labels | default (dict "grafana_dashboard" "1"))) | nindent 4 }}
  {{- with $dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  autofission.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}

{{- $rule := .Values.metrics.prometheusRule | default dict }}
{{- if $rule.create }}
{{- $selector := $rule.selector | default (printf "job=%q, namespace=%q" (include "autofission.metricsName" .) .Release.Namespace) }}
{{- $rules := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- $longestWait := add (ceil $.Values.controller.yieldSeconds) (max 360 $.Values.tiers.maxSurplusGraceSeconds) 45 }}
{{- range $rules.groups }}
{{- range .rules }}
{{- $_ := set . "expr" (replace `job="autofission"` $selector .expr) }}
{{- if eq .alert "AutofissionClaimUnserved" }}
{{- $_ := set . "expr" (replace "> 420" (printf "> %d" $longestWait) .expr) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "autofission.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "autofission.labelsWith" (list . $rule.labels) | nindent 4 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}

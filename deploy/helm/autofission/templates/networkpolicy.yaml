{{- if $.Values.networkPolicy.create }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "autofission.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "autofission.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if $.Values.webhook.enabled }}
    - ports:
        - port: {{ int $.Values.webhook.port }}
          protocol: TCP
    {{- end }}
    - ports:
        - port: {{ int $.Values.metrics.port }}
          protocol: TCP
      {{- with $.Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}

{{- if and $.Values.podDisruptionBudget.create (gt (int $.Values.replicaCount) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "autofission.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $.Values.podDisruptionBudget.maxUnavailable }}
  {{- /* A broken installation must not block a drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "autofission.selectorLabels" . | nindent 6 }}
{{- end }}

{{- if .Values.priorityClasses.create }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "autofission.priorityClassName" (list . "runtime") | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
  annotations:
    {{- /* Fission may still name it after an uninstall, and could start no Pod without it. If not, the hook deletes it. */}}
    helm.sh/resource-policy: keep
description: Fission's runtime Pods, which use idle room and give way to other workloads.
value: {{ include "autofission.priority" (list . "runtime" -10) }}
preemptionPolicy: Never
{{- end }}

{{- if and .Values.priorityClasses.create (include "autofission.usesTiers" .) }}
{{- $classes := .Values.priorityClasses }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "autofission.priorityClassName" (list . "base") | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
description: Fission's Pods that come in the runtime class and are not surplus replicas.
value: {{ include "autofission.priority" (list . "base" $classes.base.value) }}
preemptionPolicy: PreemptLowerPriority
{{- end }}

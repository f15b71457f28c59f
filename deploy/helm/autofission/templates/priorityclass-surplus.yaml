{{- if and .Values.priorityClasses.create (include "autofission.usesTiers" .) }}
{{- $classes := .Values.priorityClasses }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "autofission.priorityClassName" (list . "surplus") | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
description: Surplus replicas of Functions, which use idle room and give way to other workloads.
value: {{ include "autofission.priority" (list . "surplus" $classes.surplus.value) }}
preemptionPolicy: Never
{{- end }}

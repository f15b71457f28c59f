{{- if and .Values.priorityClasses.create (.Values.priorityClasses.controller).name }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "autofission.priorityClassName" (list . "controller") | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
description: Autofission's own Pods.
value: {{ include "autofission.priority" (list . "controller" 1000000) }}
preemptionPolicy: Never
{{- end }}

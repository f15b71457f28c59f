{{- if and .Values.priorityClasses.create (eq (include "autofission.ownClass" .) "webhook") }}
{{- $default := include "autofission.priority" (list . "controller" 1000000) }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "autofission.priorityClassName" (list . "webhook") | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
description: Autofission's own Pods, which must start on a cluster that surplus replicas have filled.
value: {{ include "autofission.priority" (list . "webhook" $default) }}
preemptionPolicy: PreemptLowerPriority
{{- end }}

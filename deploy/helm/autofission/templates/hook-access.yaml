{{- if .Values.rbac.create }}
{{- $name := include "autofission.hookName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "autofission.hookMetadata" (list . $name -1) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "autofission.hookMetadata" (list . $name -1) | nindent 2 }}
rules:
  - apiGroups: [fission.io]
    resources: [functions]
    verbs: [list, patch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, patch]
  {{- if .Values.priorityClasses.create }}
  - apiGroups: [fission.io]
    resources: [environments]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [runtime-podspec-patch]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    resourceNames: [{{ include "autofission.priorityClassName" (list . "runtime") | quote }}]
    verbs: [delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "autofission.hookMetadata" (list . $name -1) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $name | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "autofission.fullname" . | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods, services, namespaces, limitranges, resourcequotas, replicationcontrollers]
    verbs: [list, watch]
  {{- if include "autofission.patchesPods" . }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  {{- end }}
  {{- if and (include "autofission.keepsReplicas" .) (include "autofission.usesTiers" .) }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- end }}
  {{- if include "autofission.keepsDrains" . }}
  - apiGroups: [""]
    resources: [services]
    verbs: [patch]
  {{- end }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [runtime-podspec-patch]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, daemonsets, statefulsets, replicasets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch{{ if include "autofission.patchesHpas" . }}, patch{{ end }}]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [list, watch]
  - apiGroups: [fission.io]
    resources: [environments]
    verbs: [get, list, watch]
  - apiGroups: [fission.io]
    resources: [functions]
    verbs: [list, watch{{ if not (include "autofission.writesToHpas" .) }}, patch{{ end }}]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [authentication.k8s.io]
    resources: [selfsubjectreviews]
    verbs: [create]
{{- end }}

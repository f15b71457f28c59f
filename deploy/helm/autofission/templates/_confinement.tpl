{{/*
Not empty when a ValidatingAdmissionPolicy confines the ServiceAccount. Without a cluster, Helm's
--kube-version decides. A release with no other cluster-wide object may be installed by someone who
can create none.
*/}}
{{- define "autofission.isConfined" -}}
{{- $kind := "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" }}
{{- $lacksApi := or (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) (include "autofission.clusterLacks" (list . $kind)) }}
{{- $isClusterWide := or $.Values.rbac.create $.Values.webhook.enabled $.Values.priorityClasses.create }}
{{- if and $.Values.rbac.confine $isClusterWide (not $lacksApi) }}true{{ end }}
{{- end }}

{{/* Not empty when the ClusterRole has patch on Pods. */}}
{{- define "autofission.patchesPods" -}}
{{- $asked := .Values.rbac.patchPods }}
{{- if not (kindIs "bool" $asked) }}
{{- include "autofission.isConfined" . }}
{{- else if $asked }}true{{ end }}
{{- end }}

{{/* Not empty when the ClusterRole may have delete on Pods and patch on Services. */}}
{{- define "autofission.keepsReplicas" -}}
{{- if or (include "autofission.isConfined" .) (include "autofission.patchesPods" .) }}true{{ end }}
{{- end }}

{{/* Not empty when it has patch on Services. */}}
{{- define "autofission.keepsDrains" -}}
{{- if include "autofission.keepsReplicas" . }}
{{- include "autofission.usesDrain" . }}
{{- end }}
{{- end }}

{{/* Not empty when no Function is written. */}}
{{- define "autofission.writesToHpas" -}}
{{- if eq (toString .Values.controller.writeTo) "hpa" }}true{{ end }}
{{- end }}

{{/* Not empty when the ClusterRole has patch on HPAs. */}}
{{- define "autofission.patchesHpas" -}}
{{- $asked := .Values.rbac.patchHpas }}
{{- $hasVersions := .Capabilities.APIVersions.Has "fission.io/v1/FunctionVersion" }}
{{- if or (include "autofission.writesToHpas" .) (and $hasVersions (eq (toString .Values.controller.writeTo) "auto")) }}true
{{- else if not (kindIs "bool" $asked) }}
{{- include "autofission.isConfined" . }}
{{- else if $asked }}true{{ end }}
{{- end }}

{{/*
Takes (list ".?spec" $keys). A CEL expression: of the map at that path, only those keys are added,
changed or removed. So a field that a later Kubernetes or Fission brings is protected too.
*/}}
{{- define "autofission.changesOnly" -}}
{{- $path := first . -}}
[variables.before, variables.after].all(side, side{{ $path }}{{ if $path }}.orValue({}){{ end }}.all(key,
  key in {{ toJson (last .) }} ||
  variables.before{{ $path }}[?key] == variables.after{{ $path }}[?key]))
{{- end }}

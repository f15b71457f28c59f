{{/* Takes (list . "runtime"), or another key of priorityClasses. */}}
{{- define "autofission.priorityClassName" -}}
{{- $root := first . }}
{{- $derived := print (include "autofission.fullname" $root) "-" (last .) }}
{{- $root.Values.priorityClasses | default dict | dig (last .) "name" "" | default $derived }}
{{- end }}

{{/*
Takes (list . "runtime" $default). The API server refuses a changed value only when half of the
upgrade has been applied, so stop before that. The lookup never changes what is rendered.
*/}}
{{- define "autofission.priority" -}}
{{- $root := first . }}
{{- $class := index . 1 }}
{{- $given := dig $class "value" "" $root.Values.priorityClasses }}
{{- $value := has (toJson $given) (list "null" `""`) | ternary (last .) $given | int64 }}
{{- $name := include "autofission.priorityClassName" (list $root $class) }}
{{- with lookup "scheduling.k8s.io/v1" "PriorityClass" "" $name }}
{{- if ne (int64 .value) $value }}
{{- fail (printf "The PriorityClass %s has the value %d, and Kubernetes cannot change that to %d. Keep priorityClasses.%s.value, or set a new priorityClasses.%s.name too." $name (int64 .value) $value $class $class) }}
{{- end }}
{{- end }}
{{- $value }}
{{- end }}

{{/* The class of Autofission's own Pods, if any. Without one they take surplus room, and never a service's. */}}
{{- define "autofission.ownClass" -}}
{{- .Values.priorityClassName | default (.Values.priorityClasses.controller).name | default "" }}
{{- end }}

{{/* Stops on classes under which nothing would give way. */}}
{{- define "autofission.validateClasses" -}}
{{- $classes := .Values.priorityClasses }}
{{- if and $classes.create (ge (int64 $classes.surplus.value) (int64 $classes.base.value)) }}
{{- fail "Base replicas could not preempt surplus ones. Set priorityClasses.surplus.value below priorityClasses.base.value." }}
{{- end }}
{{- $keys := list "runtime" "base" "surplus" }}
{{- if and $classes.create ($classes.controller).name }}
{{- $keys = prepend $keys "controller" }}
{{- end }}
{{- $taken := dict }}
{{- range $key := $keys }}
{{- $name := include "autofission.priorityClassName" (list $ $key) }}
{{- if hasKey $taken $name }}
{{- fail (printf "The %s and %s classes are both called %s. Set another priorityClasses.%s.name." (get $taken $name) $key $name $key) }}
{{- end }}
{{- $_ := set $taken $name $key }}
{{- end }}
{{- end }}

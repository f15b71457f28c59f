{{- define "autofission.image" -}}
{{- with .Values.image }}{{ .repository }}:{{ include "autofission.tag" $ | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}{{ end }}
{{- end }}

{{/* A bare number in a values file is a float, and toJson writes that without an exponent. */}}
{{- define "autofission.tag" -}}
{{- $tag := .Values.image.tag }}
{{- if kindIs "string" $tag }}{{ $tag }}{{ else if not (kindIs "invalid" $tag) }}{{ toJson $tag }}{{ end }}
{{- end }}

{{/*
Takes (list . "group/version"). Only a real cluster's discovery lists kinds, so without a cluster
nothing is lacking.
*/}}
{{- define "autofission.clusterLacks" -}}
{{- $apis := (first .).Capabilities.APIVersions }}
{{- if and ($apis.Has "apps/v1/Deployment") (not ($apis.Has (last .))) }}true{{ end }}
{{- end }}


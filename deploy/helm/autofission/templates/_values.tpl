{{- define "autofission.image" -}}
{{- with .Values.image }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion | toString }}{{ with .digest }}@{{ . }}{{ end }}{{ end }}
{{- end }}

{{/*
Takes (list . "group/version"). Only a real cluster's discovery lists kinds, so without a cluster
nothing is lacking.
*/}}
{{- define "autofission.clusterLacks" -}}
{{- $apis := (first .).Capabilities.APIVersions }}
{{- if and ($apis.Has "apps/v1/Deployment") (not ($apis.Has (last .))) }}true{{ end }}
{{- end }}


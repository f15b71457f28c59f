{{- /*
The controller and cert-manager make these, so Helm would leave them. It deletes the object that a hook
is named after, and then the hook, and needs no further right for that.
*/}}
{{- $name := include "autofission.fullname" . }}
{{- $leftovers := list }}
{{- if .Values.leaderElection.enabled }}
{{- $leftovers = append $leftovers (list "coordination.k8s.io/v1" "Lease" $name) }}
{{- end }}
{{- if include "autofission.usesCertManager" . }}
{{- $leftovers = append $leftovers (list "v1" "Secret" (include "autofission.secretName" .)) }}
{{- end }}
{{- if include "autofission.usesOwnCa" . }}
{{- $leftovers = append $leftovers (list "v1" "Secret" (print $name "-ca")) }}
{{- end }}
{{- range $leftovers }}
---
apiVersion: {{ first . }}
kind: {{ index . 1 }}
metadata:
  namespace: {{ $.Release.Namespace | quote }}
  {{- include "autofission.hookMetadata" (list $ (last .) -2) | nindent 2 }}
{{- end }}

{{- with include "autofission.hookAccount" . }}
{{- $controller := $.Values.controller }}
{{- $deletesClass := and $.Values.priorityClasses.create $.Values.rbac.create }}
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ $.Release.Namespace | quote }}
  {{- include "autofission.hookMetadata" (list $ (include "autofission.hookName" $) 0) | nindent 2 }}
spec:
  {{- /* A Pod that cannot start must not hold up the uninstall. A failed Job stays a while, for its log. */}}
  activeDeadlineSeconds: 60
  backoffLimit: 1
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- /* A mesh's sidecar would never end. */}}
      labels:
        {{- merge (dict "sidecar.istio.io/inject" "false") ($.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "linkerd.io/inject" "disabled") ($.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ quote . }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- include "autofission.podSettings" $ | trim | nindent 6 }}
      containers:
        - name: restore
          image: {{ include "autofission.image" $ | quote }}
          {{- with $.Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - restore
            - --in-cluster
            {{- /* A dry run has written nothing. What is there may be the Python tool's. */}}
            {{- if not $controller.dryRun }}
            - --all
            {{- else if not $deletesClass }}
            - --all
            - --dry-run
            {{- end }}
            {{- range $key := list "managedLabel" "managedValue" "fissionNamespace" }}
            {{- with get $controller $key }}
            - {{ printf "--%s=%s" (kebabcase $key) . | quote }}
            {{- end }}
            {{- end }}
            {{- range $.Values.extraArgs }}
            {{- if regexMatch "^--managed-(label|value)=" . }}
            - {{ quote . }}
            {{- end }}
            {{- end }}
            {{- if $deletesClass }}
            - --delete-unused-class={{ include "autofission.priorityClassName" (list $ "runtime") }}
            {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range list "resources" "securityContext" }}
          {{- if get $.Values . }}
          {{- pick $.Values . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
{{- end }}

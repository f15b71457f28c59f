{{- $selector := include "autofission.selectorLabels" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "autofission.metadata" . | nindent 2 }}
spec:
  {{- if hasKey $.Values "replicaCount" }}
  replicas: {{ int $.Values.replicaCount }}
  {{- end }}
  strategy:
    {{- if $.Values.strategy }}
    {{- toYaml $.Values.strategy | nindent 4 }}
    {{- else }}
    {{- /* Spelled out so that Helm owns both fields, and removes them on a rollback to Recreate. */}}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: {{ if $.Values.hostNetwork }}0{{ else }}1{{ end }}
      maxUnavailable: {{ if $.Values.hostNetwork }}1{{ else }}0{{ end }}
    {{- end }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "autofission.labelsWith" (list . $.Values.podLabels) | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "autofission.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      terminationGracePeriodSeconds: {{ add 25 $.Values.webhook.shutdownDelaySeconds }}
      {{- /* A Service called autofission would add AUTOFISSION_* variables, the prefix of the settings. */}}
      enableServiceLinks: false
      {{- if $.Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "autofission.podSettings" . | trim | nindent 6 }}
      topologySpreadConstraints:
        {{- range $.Values.topologySpreadConstraints }}
        - {{ hasKey . "labelSelector" | ternary . (merge (dict "labelSelector" (dict "matchLabels" $selector)) .) | toYaml | indent 10 | trim }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- toYaml $selector | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: autofission
          image: {{ include "autofission.image" . | quote }}
          {{- with $.Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            {{- include "autofission.args" . | nindent 12 }}
          {{- with $.Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            {{- if $.Values.webhook.enabled }}
            - name: webhook
              containerPort: {{ int $.Values.webhook.port }}
              protocol: TCP
            {{- end }}
            - name: metrics
              containerPort: {{ int $.Values.metrics.port }}
              protocol: TCP
          readinessProbe:
            {{- include "autofission.probe" (list $.Values "readinessProbe" "/readyz") | nindent 12 }}
          livenessProbe:
            {{- include "autofission.probe" (list $.Values "livenessProbe" "/healthz") | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range list "resources" "securityContext" }}
          {{- if get $.Values . }}
          {{- pick $.Values . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          volumeMounts:
            - name: state
              mountPath: /var/run/autofission
            {{- if $.Values.webhook.enabled }}
            - name: tls
              mountPath: /etc/autofission/tls
              readOnly: true
            {{- end }}
      volumes:
        - name: state
          emptyDir:
            medium: Memory
            sizeLimit: 1Mi
        {{- if $.Values.webhook.enabled }}
        - name: tls
          secret:
            secretName: {{ include "autofission.secretName" . | quote }}
        {{- end }}

{{- /*
A configuration of its own, so that a rollback deletes it whole. Server-side apply cannot remove one
webhook from a list while an injector has applied its caBundle.
*/}}
{{- if include "autofission.usesTiers" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "autofission.webhookMetadata" (list . (print (include "autofission.fullname" .) "-pods")) | nindent 2 }}
webhooks:
  - name: mutate-pods.autoscaling.fission.io
    admissionReviewVersions: [v1]
    {{- /* It remembers a base replica until its watch shows the Pod. */}}
    sideEffects: NoneOnDryRun
    {{- /* Whatever webhook.failurePolicy says: no cold start may depend on Autofission. */}}
    failurePolicy: Ignore
    timeoutSeconds: {{ int $.Values.tiers.timeoutSeconds }}
    {{- /* A later webhook may add a sleep that outlasts the grace. */}}
    reinvocationPolicy: IfNeeded
    clientConfig:
      {{- include "autofission.clientConfig" (list . "mutate-pods") | nindent 6 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
      {{- if include "autofission.usesDrain" . }}
      {{- /* Fission's executor writes a Service's ports again when it restarts. */}}
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- end }}
    objectSelector:
      matchExpressions:
        - key: executorType
          operator: Exists
    {{- /* podLabels can give Autofission's Pods that label, and a Function's Pods can have the chart's. */}}
    matchConditions:
      - name: not-an-own-pod
        expression: >-
          !(request.resource.resource == "pods" && request.namespace == {{ quote .Release.Namespace }} &&
          object.spec.containers.exists(container, container.name == "autofission") &&
          "app.kubernetes.io/instance" in object.metadata.labels &&
          object.metadata.labels["app.kubernetes.io/instance"] == {{ quote .Release.Name }})
{{- end }}

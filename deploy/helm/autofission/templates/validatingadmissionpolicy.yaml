{{- /* RBAC cannot limit a patch to fields. */}}
{{- if include "autofission.isConfined" . }}
{{- $written := list }}
{{- range list "calculated-maxscale" "ready-nodes" "limited-by" "previous-maxscale" "managed-for" }}
{{- $written = append $written (print "autoscaling.fission.io/" .) }}
{{- end }}
{{- $writtenOnHpas := append $written "autoscaling.fission.io/held-for" }}
{{- $remedy := "If a mutating webhook made the change, or the ServiceAccount is shared, see the chart's value rbac.confine." }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "autofission.fullname" . | quote }}
  labels:
    {{- include "autofission.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # A request to another version, such as autoscaling/v1, is converted and checked too.
    matchPolicy: Equivalent
    resourceRules:
      - apiGroups: [fission.io]
        apiVersions: [v1]
        resources: [functions]
        operations: [UPDATE]
      - apiGroups: [autoscaling]
        apiVersions: [v2]
        resources: [horizontalpodautoscalers]
        operations: [UPDATE]
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [UPDATE, DELETE]
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [UPDATE]
  matchConditions:
    - name: is-autofission
      expression: >-
        request.userInfo.?username.orValue("") ==
        {{ printf "system:serviceaccount:%s:%s" .Release.Namespace (include "autofission.serviceAccountName" .) | quote }}
  variables:
    # As dyn, an object is a map whose keys can be walked.
    - name: before
      expression: dyn(oldObject)
    # A deletion has no object, and changes no field.
    - name: after
      expression: 'request.operation == "DELETE" ? dyn(oldObject) : dyn(object)'
    - name: resource
      expression: request.resource.resource
  validations:
    {{- if include "autofission.writesToHpas" . }}
    # For a role that is not the chart's.
    - expression: variables.resource != "functions"
      reason: Forbidden
      message: Autofission may change no Function, since the chart's value controller.writeTo is hpa.
    {{- end }}
    - expression: >-
        variables.resource == "functions" || "executorType" in variables.before.metadata.?labels.orValue({})
      reason: Forbidden
      message: Autofission may change only Fission's Pods, Services and HPAs, which have the label executorType. {{ $remedy }}
    - expression: >-
        (variables.resource != "services" && request.operation != "DELETE") ||
        variables.before.metadata.?labels.?executorType.orValue("") == "newdeploy"
      reason: Forbidden
      message: Autofission may delete Pods and change Services only of newdeploy Functions. {{ $remedy }}
    # The API server itself changes generation and managedFields.
    - expression: |-
        {{- include "autofission.changesOnly" (list "" (list "metadata" "spec")) | nindent 8 }} &&
        {{- include "autofission.changesOnly" (list ".?metadata" (list "annotations" "labels" "generation" "managedFields")) | nindent 8 }}
      reason: Forbidden
      message: Autofission may change no metadata but annotations. {{ $remedy }}
    {{- /* It makes a replica without a tier base, and takes one out of its ReplicaSet to replace it. */}}
    - expression: |-
        variables.before.metadata.?labels == variables.after.metadata.?labels ||
        variables.resource == "pods" && variables.before.metadata.?labels.?executorType.orValue("") == "newdeploy" &&
        [variables.before, variables.after].all(side, side.metadata.?labels.orValue({}).all(key,
          variables.before.metadata.?labels[?key] == variables.after.metadata.?labels[?key] ||
          key == "autoscaling.fission.io/tier" && variables.after.metadata.?labels[?key].orValue("") == "base" ||
          key == "pod-template-hash" && variables.after.metadata.?labels[?key].orValue("") == "autofission-released"))
      reason: Forbidden
      message: Autofission may change no metadata but annotations, and the tier of a replica. {{ $remedy }}
    - expression: |-
        variables.resource != "functions" ||
        {{- include "autofission.changesOnly" (list ".?metadata.?annotations" $written) | nindent 8 }} &&
        {{- include "autofission.changesOnly" (list ".?spec" (list "InvokeStrategy")) | nindent 8 }} &&
        {{- include "autofission.changesOnly" (list ".?spec.?InvokeStrategy" (list "ExecutionStrategy")) | nindent 8 }} &&
        {{- include "autofission.changesOnly" (list ".?spec.?InvokeStrategy.?ExecutionStrategy" (list "MaxScale")) | nindent 8 }}
      reason: Forbidden
      message: On a Function, Autofission may change only MaxScale and its own annotations. {{ $remedy }}
    - expression: |-
        variables.resource != "horizontalpodautoscalers" ||
        {{- include "autofission.changesOnly" (list ".?metadata.?annotations" $writtenOnHpas) | nindent 8 }} &&
        {{- include "autofission.changesOnly" (list ".?spec" (list "maxReplicas")) | nindent 8 }}
      reason: Forbidden
      message: On an HPA, Autofission may change only maxReplicas and its own annotations. {{ $remedy }}
    - expression: |-
        variables.resource != "pods" ||
        {{- include "autofission.changesOnly" (list ".?metadata.?annotations" (list "controller.kubernetes.io/pod-deletion-cost")) | nindent 8 }} &&
        variables.before.spec == variables.after.spec
      reason: Forbidden
      message: On a Pod, Autofission may change only the annotation pod-deletion-cost. {{ $remedy }}
    - expression: |-
        variables.resource != "services" ||
        {{- include "autofission.changesOnly" (list ".?metadata.?annotations" list) | nindent 8 }} &&
        {{- include "autofission.changesOnly" (list ".?spec" (list "ports")) | nindent 8 }} &&
        size(variables.before.spec.ports) == size(variables.after.spec.ports) &&
        variables.after.spec.ports.all(port, variables.before.spec.ports.exists(old, port == old ||
          [port, old].all(side, string(side.targetPort) in ["8888", "http-env"] &&
            side.all(key, key == "targetPort" || port[?key] == old[?key]))))
      reason: Forbidden
      message: On a Service, Autofission may change only a targetPort, between 8888 and http-env. {{ $remedy }}
{{- end }}

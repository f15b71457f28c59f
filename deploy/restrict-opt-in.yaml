# Lets only the group autofission-admins opt a Function in or out, or change its policy.
# Applied with kubectl; docs/security.md explains it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: autofission-opt-in
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [fission.io]
        apiVersions: [v1]
        resources: [functions]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: not-an-administrator
      expression: '!("autofission-admins" in request.userInfo.groups)'
  variables:
    - name: keys
      expression: >-
        ["cluster-capacity", "max-scale", "min-free-cpu", "min-free-memory", "capacity-gate", "burst", "weight",
        "surplus-grace-seconds"].map(key, "autoscaling.fission.io/" + key)
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata"
  validations:
    - expression: >-
        variables.keys.all(key,
        object.metadata.?labels[?key] == variables.before.?labels[?key] &&
        object.metadata.?annotations[?key] == variables.before.?annotations[?key])
      reason: Forbidden
      message: Only the group autofission-admins may change a Function's Autofission opt-in or policy.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: autofission-opt-in
spec:
  policyName: autofission-opt-in
  validationActions: [Deny]

# `helm upgrade --reuse-values` replaces values.yaml with an old chart's, and templates cannot read
# values.yaml itself. So every default that the Python tool's chart lacks, unless it is empty or
# false, is repeated here. .ci/check-chart fails when the two files disagree.
image:
  repository: autofission
controller:
  fissionNamespace: fission
  sharing: independent
  writeTo: function
  yieldSeconds: 15
  settleSeconds: 300
  logFormat: text
leaderElection:
  enabled: true
webhook:
  enabled: true
  failurePolicy: Ignore
  timeoutSeconds: 5
  port: 10250
  bindAddress: "::"
  shutdownDelaySeconds: 5
  service:
    port: 443
  certificate:
    mode: certManager
    duration: 2160h
    caDuration: 87600h
tiers:
  enabled: true
  maxSurplusGraceSeconds: 90
  timeoutSeconds: 2
drain:
  enabled: true
metrics:
  port: 8080
  bindAddress: "::"
rbac:
  confine: true
priorityClasses:
  base:
    value: -1
  surplus:
    value: -11
podDisruptionBudget:
  create: true
  maxUnavailable: 1

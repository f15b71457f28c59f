# Autofission gives each opted-in Function a ceiling from the cluster's capacity, in place of its own
# MaxScale. Its base replicas stay, and its surplus ones drain and give way to other Pods.

# Each of Autofission's Pods answers admission reviews. The holder of the Lease also reconciles.
replicaCount: 2

image:
  # A released chart names its published image here. From a checkout, name the one you built.
  repository: autofission
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., to pin the image's content.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replaces the chart's name in labels and in object names.
nameOverride: ""
# Replaces the name that every object's name starts with.
fullnameOverride: ""

controller:
  # A full pass runs this often, whether or not anything changed.
  intervalSeconds: 15
  requestTimeoutSeconds: 10
  # Retries of a failed read.
  retryAttempts: 3
  # A Function opts in with this key and value, as an annotation or a label.
  managedLabel: autoscaling.fission.io/cluster-capacity
  managedValue: "true"
  # Where Fission's executor runs. Its settings are read from there.
  fissionNamespace: fission
  # These three override the executor's settings. Empty means the executor's own.
  functionNamespace: ""
  fetcherCpuRequest: ""
  fetcherMemoryRequest: ""
  # fair: busy Functions share idle room by weight.
  # namespace: namespaces share it first, and then the Functions of each.
  # independent: each Function may use all of it, and the first to burst keeps it.
  sharing: fair
  # function: the ceiling is written to each Function's MaxScale.
  # hpa: it is written to the Function's HPA, and MaxScale stays your upper bound. Use it with GitOps.
  # auto: hpa where Fission has the functionversions CRD, and else function.
  writeTo: auto
  # Kept free on each node, so that small Pods start at once and keep their spread: a quantity (500m,
  # 512Mi) or a percentage of allocatable. A Function's annotation can raise it. 0 means none.
  minFreeCpu: 5%
  minFreeMemory: 5%
  # Count tainted nodes even for a replica that does not tolerate their taints.
  includeTaintedNodes: false
  # Skip, as an error, a Function with a Pod that is not base, surplus or in the runtime PriorityClass.
  requireRuntimePriorityClass: false
  # How long a Pod that cannot preempt waits before surplus replicas end for it. A cold start does not wait.
  yieldSeconds: 15
  # The least time between writes of small changes to one Function. 0 writes everything at once.
  settleSeconds: 300
  # Change and refuse nothing. The log, the metrics and `autofission status` show what would happen.
  dryRun: false
  # DEBUG, INFO, WARNING, ERROR or CRITICAL.
  logLevel: INFO
  # text or json.
  logFormat: text

leaderElection:
  # Off needs replicaCount 1, and no permission on Leases.
  enabled: true

webhook:
  # Without the webhook ceilings are still written, but no replica is surplus or has a drain, and
  # nothing is refused.
  enabled: true
  # Ignore admits Functions unchecked while no replica answers. Fail rejects them. Pods are always
  # admitted.
  failurePolicy: Ignore
  timeoutSeconds: 5
  # Private GKE control planes reach 10250 without a new firewall rule. With hostNetwork it is the
  # kubelet's, so choose another.
  port: 10250
  # "::" is every IPv4 and IPv6 address.
  bindAddress: "::"
  # How long a stopping replica keeps answering, while the Service drops it.
  shutdownDelaySeconds: 5
  service:
    port: 443
    # Empty lets the cluster choose.
    clusterIP: ""
  certificate:
    # certManager: cert-manager issues and renews the certificate, and injects its CA.
    # existingSecret: you supply the Secret and caBundle. `autofission certs` makes both.
    mode: certManager
    # The Secret that holds tls.crt and tls.key. Empty means the full name and -tls.
    secretName: ""
    # existingSecret only: the CA in PEM. Pass it with --set-file.
    caBundle: ""
    # certManager only: your own issuer, such as {kind: ClusterIssuer, name: internal-ca}.
    # Empty makes a CA for this release.
    issuerRef: {}
    # certManager only: the lifetimes of the serving certificate and of the release's CA.
    duration: 2160h
    caDuration: 87600h

# A managed Function's first max(1, MinScale) Pods are base replicas. The others are surplus, and the
# scheduler preempts them for any service or cold start.
tiers:
  # Needs webhook.enabled.
  enabled: true
  # The longest that a surplus replica may take to end, and so that another Pod waits for its room.
  maxSurplusGraceSeconds: 90
  # A label selector for the nodes that surplus replicas may use, such as "!karpenter.sh/nodepool".
  # Empty means all.
  surplusNodeSelector: ""
  # How long the creation of one of Fission's Pods waits for the webhook. It then goes on unchanged.
  timeoutSeconds: 2

# Each base and surplus replica gets a small proxy, so that no request is lost when it ends and its room is
# free as soon as its requests are done.
drain:
  # Needs tiers.enabled.
  enabled: true
  # Functions' Pods pull it, without imagePullSecrets above. Empty means this chart's image.
  image: ""

metrics:
  # Plain HTTP: /metrics, and the probes' /healthz and /readyz.
  port: 8080
  bindAddress: "::"
  # For the Prometheus Operator. It comes with a headless Service of the same name.
  serviceMonitor:
    create: false
    # Labels by which your Prometheus selects it.
    labels: {}
    # Empty means Prometheus's own.
    interval: ""
  # The alerts of files/alerts.yaml, for the Prometheus Operator.
  prometheusRule:
    create: false
    labels: {}
    # The label matchers of this release's series, such as job="pods", namespace="fission".
    # Empty means the ServiceMonitor's.
    selector: ""
  # files/dashboard.json in a ConfigMap, for Grafana's dashboard sidecar.
  dashboard:
    create: false
    # Empty means grafana_dashboard: "1".
    labels: {}
    annotations: {}

serviceAccount:
  create: true
  # Empty means the full name. Required when create is false.
  name: ""
  annotations: {}

rbac:
  create: true
  # Where the API has ValidatingAdmissionPolicy, install one that lets the ServiceAccount change only
  # the fields that Autofission writes. Turn it off if another program uses the same account.
  confine: true
  # Grant patch on Pods, by which Autofission chooses the replicas that end. Empty grants it
  # only where that policy is installed. Without the policy, true lets the account change any Pod, and
  # also grants what the base and the drain need: delete on Pods and patch on Services.
  patchPods: ""
  # Grant patch on HPAs, by which Autofission lowers a ceiling that Fission is slow to pass on. Empty
  # grants it only where that policy is installed. controller.writeTo=hpa always grants it.
  patchHpas: ""

# For Autofission's own Pods. Without a class they take the room of surplus replicas, and never a service's.
priorityClassName: ""

# Kubernetes cannot change the value of a PriorityClass: for another value, set another name too.
priorityClasses:
  create: true
  # With a name, a class for Autofission's own Pods. It never preempts. priorityClassName beats it.
  controller:
    name: ""
    value: 1000000
    preemptionPolicy: Never
  # For the surplus replicas of a Function with burst: Cluster Autoscaler adds nodes at -10, and not at
  # -11. With tiers.enabled=false, Fission's values name it. An empty name means the full name and -runtime. It
  # outlives the release if Fission's values or a Deployment name it.
  runtime:
    name: ""
    value: -10
    preemptionPolicy: Never
  # For Pods that Fission creates in the runtime class and that are not surplus. It preempts. An empty
  # name means the full name and -base.
  base:
    name: ""
    value: -1
  # For surplus replicas. It never preempts. An empty name means the full name and -surplus.
  surplus:
    name: ""
    value: -11

networkPolicy:
  # Closes every port but the two above. The webhook's is open to any source, because no selector
  # matches an API server.
  create: true
  # NetworkPolicy peers that may reach the metrics port. Empty means any.
  metricsFrom: []

podDisruptionBudget:
  # Made only for more than one replica.
  create: true
  maxUnavailable: 1

# For clusters whose API server cannot reach Pod addresses, such as EKS with Calico.
hostNetwork: false

# The Deployment's strategy. Empty starts a new Pod before it stops an old one; with hostNetwork,
# where the two could not share a node, it stops one first.
strategy: {}

# Empty prefers different nodes and zones. A constraint without a labelSelector gets the release's.
topologySpreadConstraints: []
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}

podAnnotations: {}
podLabels: {}

# No user is named, since OpenShift chooses one. Elsewhere it is the image's, 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# The requests suit 500 nodes, and the limits 5,000.
resources:
  requests:
    cpu: 25m
    memory: 64Mi
  limits:
    cpu: "1"
    memory: 256Mi

# GET /readyz: serving, and synced once.
readinessProbe:
  # Nothing is written from a view of the cluster that is older than this.
  maxAgeSeconds: 60
  initialDelaySeconds: 5
  periodSeconds: 10
  timeoutSeconds: 3
  failureThreshold: 3

# GET /healthz.
livenessProbe:
  initialDelaySeconds: 30
  periodSeconds: 30
  timeoutSeconds: 3
  failureThreshold: 3

# More arguments and environment variables for the container.
extraArgs: []
extraEnv: []

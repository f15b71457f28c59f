apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [10.96.0.10]
# The root is a tmpfs, whose use the kubelet cannot measure.
localStorageCapacityIsolation: false
evictionHard: {memory.available: 50Mi}
# Only the test's API server reaches this port, for Pods' logs.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}

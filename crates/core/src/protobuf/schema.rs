//! The fields that the records read, by their numbers in Kubernetes' `generated.proto` files and their
//! names in JSON. Kubernetes never reuses a number.

use Type::{Bool, Inline, Int, List, Map, Message, Quantity, Text, Time};

pub enum Type {
    Text,
    Int,
    Bool,
    Time,
    Quantity,
    Message(&'static [Field]),
    /// In JSON its fields are its parent's. It must be the parent's last.
    Inline(&'static [Field]),
    List(&'static Type),
    /// By strings.
    Map(&'static Type),
}

pub struct Field {
    pub number: u32,
    pub name: &'static str,
    pub r#type: Type,
}

const fn field(number: u32, name: &'static str, r#type: Type) -> Field {
    Field { number, name, r#type }
}

const OWNER_REFERENCE: Type = Message(&[
    field(1, "kind", Text),
    field(3, "name", Text),
    field(4, "uid", Text),
    field(6, "controller", Bool),
]);

const METADATA: Type = Message(&[
    field(1, "name", Text),
    field(3, "namespace", Text),
    field(6, "resourceVersion", Text),
    field(7, "generation", Int),
    field(8, "creationTimestamp", Time),
    field(9, "deletionTimestamp", Time),
    field(11, "labels", Map(&Text)),
    field(12, "annotations", Map(&Text)),
    field(13, "ownerReferences", List(&OWNER_REFERENCE)),
]);

const REQUIREMENT: Type =
    Message(&[field(1, "key", Text), field(2, "operator", Text), field(3, "values", List(&Text))]);

const LABEL_SELECTOR: Type = Message(&[
    field(1, "matchLabels", Map(&Text)),
    field(2, "matchExpressions", List(&REQUIREMENT)),
]);

const NAMED: Type = Message(&[field(1, "name", Text)]);

const RESOURCES: Type = Message(&[
    field(1, "limits", Map(&Quantity)),
    field(2, "requests", Map(&Quantity)),
    field(3, "claims", List(&NAMED)),
]);

const PORT: Type = Message(&[
    field(1, "name", Text),
    field(2, "hostPort", Int),
    field(3, "containerPort", Int),
    field(4, "protocol", Text),
    field(5, "hostIP", Text),
]);

const HANDLER: Type = Message(&[
    field(1, "exec", Message(&[field(1, "command", List(&Text))])),
    field(2, "httpGet", Message(&[])),
    field(3, "tcpSocket", Message(&[])),
    field(4, "sleep", Message(&[])),
]);

const CONTAINER: Type = Message(&[
    field(1, "name", Text),
    field(6, "ports", List(&PORT)),
    field(8, "resources", RESOURCES),
    field(12, "lifecycle", Message(&[field(2, "preStop", HANDLER)])),
    field(24, "restartPolicy", Text),
]);

const TOLERATION: Type = Message(&[
    field(1, "key", Text),
    field(2, "operator", Text),
    field(3, "value", Text),
    field(4, "effect", Text),
    field(5, "tolerationSeconds", Int),
]);

const NODE_TERM: Type = Message(&[
    field(1, "matchExpressions", List(&REQUIREMENT)),
    field(2, "matchFields", List(&REQUIREMENT)),
]);

const NODE_SELECTOR: Type = Message(&[field(1, "nodeSelectorTerms", List(&NODE_TERM))]);

const WEIGHTED_NODE_TERM: Type =
    Message(&[field(1, "weight", Int), field(2, "preference", NODE_TERM)]);

const NODE_AFFINITY: Type = Message(&[
    field(1, "requiredDuringSchedulingIgnoredDuringExecution", NODE_SELECTOR),
    field(2, "preferredDuringSchedulingIgnoredDuringExecution", List(&WEIGHTED_NODE_TERM)),
]);

const POD_TERM: Type = Message(&[
    field(1, "labelSelector", LABEL_SELECTOR),
    field(2, "namespaces", List(&Text)),
    field(3, "topologyKey", Text),
    field(4, "namespaceSelector", LABEL_SELECTOR),
    field(5, "matchLabelKeys", List(&Text)),
    field(6, "mismatchLabelKeys", List(&Text)),
]);

const WEIGHTED_POD_TERM: Type =
    Message(&[field(1, "weight", Int), field(2, "podAffinityTerm", POD_TERM)]);

const POD_AFFINITY: Type = Message(&[
    field(1, "requiredDuringSchedulingIgnoredDuringExecution", List(&POD_TERM)),
    field(2, "preferredDuringSchedulingIgnoredDuringExecution", List(&WEIGHTED_POD_TERM)),
]);

const AFFINITY: Type = Message(&[
    field(1, "nodeAffinity", NODE_AFFINITY),
    field(2, "podAffinity", POD_AFFINITY),
    field(3, "podAntiAffinity", POD_AFFINITY),
]);

const SPREAD: Type = Message(&[
    field(1, "maxSkew", Int),
    field(2, "topologyKey", Text),
    field(3, "whenUnsatisfiable", Text),
    field(4, "labelSelector", LABEL_SELECTOR),
    field(5, "minDomains", Int),
    field(6, "nodeAffinityPolicy", Text),
    field(7, "nodeTaintsPolicy", Text),
    field(8, "matchLabelKeys", List(&Text)),
]);

const CLAIM_SPEC: Type = Message(&[
    field(1, "accessModes", List(&Text)),
    field(2, "resources", RESOURCES),
    field(3, "volumeName", Text),
    field(4, "selector", LABEL_SELECTOR),
    field(5, "storageClassName", Text),
    field(6, "volumeMode", Text),
    field(9, "volumeAttributesClassName", Text),
]);

const CLAIM_TEMPLATE: Type =
    Message(&[field(1, "metadata", METADATA), field(2, "spec", CLAIM_SPEC)]);

const GCE_DISK: Type = Message(&[field(1, "pdName", Text), field(4, "readOnly", Bool)]);

const AWS_DISK: Type = Message(&[field(1, "volumeID", Text), field(4, "readOnly", Bool)]);

const ISCSI_DISK: Type = Message(&[field(2, "iqn", Text), field(6, "readOnly", Bool)]);

const RBD_DISK: Type = Message(&[
    field(1, "monitors", List(&Text)),
    field(2, "image", Text),
    field(4, "pool", Text),
    field(8, "readOnly", Bool),
]);

const AZURE_DISK: Type = Message(&[field(2, "diskURI", Text), field(5, "readOnly", Bool)]);

const CINDER_OR_PORTWORX_DISK: Type =
    Message(&[field(1, "volumeID", Text), field(3, "readOnly", Bool)]);

const CLAIM_SOURCE: Type = Message(&[field(1, "claimName", Text)]);

const EPHEMERAL_SOURCE: Type = Message(&[field(1, "volumeClaimTemplate", CLAIM_TEMPLATE)]);

const VOLUME_SOURCE: Type = Inline(&[
    field(3, "gcePersistentDisk", GCE_DISK),
    field(4, "awsElasticBlockStore", AWS_DISK),
    field(8, "iscsi", ISCSI_DISK),
    field(10, "persistentVolumeClaim", CLAIM_SOURCE),
    field(11, "rbd", RBD_DISK),
    field(13, "cinder", CINDER_OR_PORTWORX_DISK),
    field(22, "azureDisk", AZURE_DISK),
    field(24, "portworxVolume", CINDER_OR_PORTWORX_DISK),
    field(29, "ephemeral", EPHEMERAL_SOURCE),
]);

const VOLUME: Type = Message(&[field(1, "name", Text), field(2, "volumeSource", VOLUME_SOURCE)]);

const POD_SPEC: Type = Message(&[
    field(1, "volumes", List(&VOLUME)),
    field(2, "containers", List(&CONTAINER)),
    field(4, "terminationGracePeriodSeconds", Int),
    field(5, "activeDeadlineSeconds", Int),
    field(7, "nodeSelector", Map(&Text)),
    field(10, "nodeName", Text),
    field(11, "hostNetwork", Bool),
    field(18, "affinity", AFFINITY),
    field(19, "schedulerName", Text),
    field(20, "initContainers", List(&CONTAINER)),
    field(22, "tolerations", List(&TOLERATION)),
    field(24, "priorityClassName", Text),
    field(25, "priority", Int),
    field(29, "runtimeClassName", Text),
    field(31, "preemptionPolicy", Text),
    field(32, "overhead", Map(&Quantity)),
    field(33, "topologySpreadConstraints", List(&SPREAD)),
    field(38, "schedulingGates", List(&NAMED)),
    field(39, "resourceClaims", List(&NAMED)),
    field(40, "resources", RESOURCES),
    field(42, "workloadRef", Message(&[])),
    field(43, "schedulingGroup", Message(&[])),
]);

const POD_CONDITION: Type =
    Message(&[field(1, "type", Text), field(2, "status", Text), field(5, "reason", Text)]);

const CONTAINER_STATE: Type = Message(&[
    field(1, "waiting", Message(&[field(1, "reason", Text), field(2, "message", Text)])),
    field(3, "terminated", Message(&[field(3, "reason", Text), field(4, "message", Text)])),
]);

const CONTAINER_STATUS: Type = Message(&[
    field(1, "name", Text),
    field(2, "state", CONTAINER_STATE),
    field(5, "restartCount", Int),
    field(10, "allocatedResources", Map(&Quantity)),
    field(11, "resources", RESOURCES),
]);

const POD_STATUS: Type = Message(&[
    field(1, "phase", Text),
    field(2, "conditions", List(&POD_CONDITION)),
    field(8, "containerStatuses", List(&CONTAINER_STATUS)),
    field(10, "initContainerStatuses", List(&CONTAINER_STATUS)),
    field(11, "nominatedNodeName", Text),
    field(19, "allocatedResources", Map(&Quantity)),
    field(20, "resources", RESOURCES),
]);

pub const POD: Type = Message(&[
    field(1, "metadata", METADATA),
    field(2, "spec", POD_SPEC),
    field(3, "status", POD_STATUS),
]);

const TAINT: Type =
    Message(&[field(1, "key", Text), field(2, "value", Text), field(3, "effect", Text)]);

const NODE_SPEC: Type =
    Message(&[field(4, "unschedulable", Bool), field(5, "taints", List(&TAINT))]);

const NODE_CONDITION: Type = Message(&[field(1, "type", Text), field(2, "status", Text)]);

const NODE_STATUS: Type = Message(&[
    field(1, "capacity", Map(&Quantity)),
    field(2, "allocatable", Map(&Quantity)),
    field(4, "conditions", List(&NODE_CONDITION)),
]);

pub const NODE: Type = Message(&[
    field(1, "metadata", METADATA),
    field(2, "spec", NODE_SPEC),
    field(3, "status", NODE_STATUS),
]);

const POD_TEMPLATE: Type = Message(&[field(1, "metadata", METADATA), field(2, "spec", POD_SPEC)]);

const DEPLOYMENT_SPEC: Type = Message(&[
    field(1, "replicas", Int),
    field(2, "selector", LABEL_SELECTOR),
    field(3, "template", POD_TEMPLATE),
]);

const DEPLOYMENT_CONDITION: Type = Message(&[
    field(1, "type", Text),
    field(2, "status", Text),
    field(5, "message", Text),
    field(7, "lastTransitionTime", Time),
]);

const DEPLOYMENT_STATUS: Type = Message(&[
    field(1, "observedGeneration", Int),
    field(2, "replicas", Int),
    field(3, "updatedReplicas", Int),
    field(6, "conditions", List(&DEPLOYMENT_CONDITION)),
]);

pub const DEPLOYMENT: Type = Message(&[
    field(1, "metadata", METADATA),
    field(2, "spec", DEPLOYMENT_SPEC),
    field(3, "status", DEPLOYMENT_STATUS),
]);

const DAEMON_SET_SPEC: Type =
    Message(&[field(1, "selector", LABEL_SELECTOR), field(2, "template", POD_TEMPLATE)]);

const DAEMON_SET_STATUS: Type = Message(&[
    field(1, "currentNumberScheduled", Int),
    field(5, "observedGeneration", Int),
    field(6, "updatedNumberScheduled", Int),
]);

pub const DAEMON_SET: Type = Message(&[
    field(1, "metadata", METADATA),
    field(2, "spec", DAEMON_SET_SPEC),
    field(3, "status", DAEMON_SET_STATUS),
]);

const SCALE_TARGET: Type = Message(&[field(1, "kind", Text), field(2, "name", Text)]);

const HPA_SPEC: Type = Message(&[
    field(1, "scaleTargetRef", SCALE_TARGET),
    field(2, "minReplicas", Int),
    field(3, "maxReplicas", Int),
]);

const HPA_CONDITION: Type =
    Message(&[field(1, "type", Text), field(2, "status", Text), field(4, "reason", Text)]);

const HPA_STATUS: Type = Message(&[field(6, "conditions", List(&HPA_CONDITION))]);

pub const HPA: Type = Message(&[
    field(1, "metadata", METADATA),
    field(2, "spec", HPA_SPEC),
    field(3, "status", HPA_STATUS),
]);

const IDENTITY: Type = Message(&[
    field(1, "name", Text),
    field(3, "namespace", Text),
    field(6, "resourceVersion", Text),
]);

pub const ANY_OBJECT: Type = Message(&[field(1, "metadata", IDENTITY)]);

pub const LIST_METADATA: Type =
    Message(&[field(2, "resourceVersion", Text), field(3, "continue", Text)]);

const STATUS_DETAILS: Type = Message(&[field(5, "retryAfterSeconds", Int)]);

pub const STATUS: Type = Message(&[
    field(3, "message", Text),
    field(4, "reason", Text),
    field(5, "details", STATUS_DETAILS),
    field(6, "code", Int),
]);

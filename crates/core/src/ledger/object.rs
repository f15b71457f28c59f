//! The kinds that the ledger holds, and one record of any of them.

use std::sync::Arc;

use crate::{
    fission::{Environment, Executor, Function},
    model::{
        ConfigMap, CsiNode, DaemonSet, DecodeError, Deployment, DeviceClass, Hpa, Key, LimitRange,
        Namespace, NetworkPolicy, Node, PersistentVolume, PersistentVolumeClaim, Pod,
        PodDisruptionBudget, PriorityClass, Quota, RuntimeClass, Service, StorageClass,
        VolumeAttachment, Workload, decode,
    },
    protobuf::{self, Malformed, schema},
};

macro_rules! kinds {
    ($($kind:ident: $api_version:literal $name:literal $plural:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kind {
            $($kind,)*
        }

        #[derive(Debug, Clone)]
        pub enum Object {
            $($kind(Arc<$kind>),)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn api_version(self) -> &'static str {
                match self {
                    $(Self::$kind => $api_version,)*
                }
            }

            /// As in a manifest's `kind`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            /// As in URLs and RBAC rules.
            pub fn plural(self) -> &'static str {
                match self {
                    $(Self::$kind => $plural,)*
                }
            }

            pub fn decode(self, json: &[u8]) -> Result<Object, DecodeError> {
                match self {
                    $(Self::$kind => decode(json).map(|record| Object::$kind(Arc::new(record))),)*
                }
            }
        }
    };
}

type StatefulSet = Workload;
type Job = Workload;
type ReplicaSet = Workload;
type ReplicationController = Workload;

kinds! {
    Function: "fission.io/v1" "Function" "functions",
    Environment: "fission.io/v1" "Environment" "environments",
    Node: "v1" "Node" "nodes",
    Pod: "v1" "Pod" "pods",
    Namespace: "v1" "Namespace" "namespaces",
    LimitRange: "v1" "LimitRange" "limitranges",
    Quota: "v1" "ResourceQuota" "resourcequotas",
    RuntimeClass: "node.k8s.io/v1" "RuntimeClass" "runtimeclasses",
    PriorityClass: "scheduling.k8s.io/v1" "PriorityClass" "priorityclasses",
    Deployment: "apps/v1" "Deployment" "deployments",
    DaemonSet: "apps/v1" "DaemonSet" "daemonsets",
    Hpa: "autoscaling/v2" "HorizontalPodAutoscaler" "horizontalpodautoscalers",
    Executor: "apps/v1" "Deployment" "deployments",
    ConfigMap: "v1" "ConfigMap" "configmaps",
    PersistentVolumeClaim: "v1" "PersistentVolumeClaim" "persistentvolumeclaims",
    PersistentVolume: "v1" "PersistentVolume" "persistentvolumes",
    StorageClass: "storage.k8s.io/v1" "StorageClass" "storageclasses",
    CsiNode: "storage.k8s.io/v1" "CSINode" "csinodes",
    VolumeAttachment: "storage.k8s.io/v1" "VolumeAttachment" "volumeattachments",
    DeviceClass: "resource.k8s.io/v1" "DeviceClass" "deviceclasses",
    Service: "v1" "Service" "services",
    NetworkPolicy: "networking.k8s.io/v1" "NetworkPolicy" "networkpolicies",
    StatefulSet: "apps/v1" "StatefulSet" "statefulsets",
    Job: "batch/v1" "Job" "jobs",
    ReplicaSet: "apps/v1" "ReplicaSet" "replicasets",
    ReplicationController: "v1" "ReplicationController" "replicationcontrollers",
    PodDisruptionBudget: "policy/v1" "PodDisruptionBudget" "poddisruptionbudgets",
}

impl Kind {
    pub const STORAGE: [Self; 5] = [
        Self::PersistentVolumeClaim,
        Self::PersistentVolume,
        Self::StorageClass,
        Self::CsiNode,
        Self::VolumeAttachment,
    ];

    /// The kinds that are large, many or often changed are read as protobuf.
    pub fn schema(self) -> Option<&'static schema::Type> {
        match self {
            Self::Pod => Some(&schema::POD),
            Self::Node => Some(&schema::NODE),
            Self::Deployment => Some(&schema::DEPLOYMENT),
            Self::DaemonSet => Some(&schema::DAEMON_SET),
            Self::Hpa => Some(&schema::HPA),
            _ => None,
        }
    }

    pub fn decode_protobuf(self, message: &[u8]) -> Result<Object, DecodeError> {
        let object = match (self, self.schema()) {
            (Self::Pod, Some(schema)) => {
                protobuf::decode(message, schema).map(Arc::new).map(Object::Pod)
            }
            (Self::Node, Some(schema)) => {
                protobuf::decode(message, schema).map(Arc::new).map(Object::Node)
            }
            (Self::Deployment, Some(schema)) => {
                protobuf::decode(message, schema).map(Arc::new).map(Object::Deployment)
            }
            (Self::DaemonSet, Some(schema)) => {
                protobuf::decode(message, schema).map(Arc::new).map(Object::DaemonSet)
            }
            (Self::Hpa, Some(schema)) => {
                protobuf::decode(message, schema).map(Arc::new).map(Object::Hpa)
            }
            _ => Err(Malformed),
        };
        object
            .map_err(|error| DecodeError { path: "its protobuf".into(), cause: error.to_string() })
    }

    /// It bears only on Pods that have volumes or devices.
    pub fn is_for_volumes_or_devices(self) -> bool {
        Self::STORAGE.contains(&self) || self == Self::DeviceClass
    }

    /// It bears only on which replicas get a drain.
    pub fn is_for_drains(self) -> bool {
        matches!(self, Self::Service | Self::NetworkPolicy)
    }

    /// No verdict can be made without these.
    pub fn is_essential(self) -> bool {
        matches!(self, Self::Function | Self::Environment | Self::Node | Self::Pod)
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Executor => "Fission's executor",
            Self::ConfigMap => "Fission's runtime Pod patch",
            other => other.plural(),
        }
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(
            self,
            Self::Node
                | Self::Namespace
                | Self::RuntimeClass
                | Self::PriorityClass
                | Self::PersistentVolume
                | Self::StorageClass
                | Self::CsiNode
                | Self::VolumeAttachment
                | Self::DeviceClass
        )
    }

    /// HPAs are only reported on.
    pub fn affects_verdicts(self) -> bool {
        self != Self::Hpa
    }
}

impl Object {
    pub fn workload(&self) -> Option<(Kind, &Workload)> {
        match self {
            Self::StatefulSet(record) => Some((Kind::StatefulSet, record)),
            Self::Job(record) => Some((Kind::Job, record)),
            Self::ReplicaSet(record) => Some((Kind::ReplicaSet, record)),
            Self::ReplicationController(record) => Some((Kind::ReplicationController, record)),
            _ => None,
        }
    }

    pub fn key(&self) -> Key {
        match self {
            Self::Node(node) => Key::new("", &node.name),
            Self::Namespace(namespace) => Key::new("", &namespace.name),
            Self::Function(record) => record.key.clone(),
            Self::Environment(record) => record.key.clone(),
            Self::Pod(record) => record.key.clone(),
            Self::LimitRange(record) => record.key.clone(),
            Self::Quota(record) => record.key.clone(),
            Self::RuntimeClass(record) => record.key.clone(),
            Self::PriorityClass(record) => record.key.clone(),
            Self::Deployment(record) => record.key.clone(),
            Self::DaemonSet(record) => record.key.clone(),
            Self::Hpa(record) => record.key.clone(),
            Self::Executor(record) => record.key.clone(),
            Self::ConfigMap(record) => record.key.clone(),
            Self::PersistentVolumeClaim(record) => record.key.clone(),
            Self::PersistentVolume(record) => record.key.clone(),
            Self::StorageClass(record) => record.key.clone(),
            Self::CsiNode(record) => record.key.clone(),
            Self::VolumeAttachment(record) => record.key.clone(),
            Self::DeviceClass(record) => record.key.clone(),
            Self::Service(record) => record.key.clone(),
            Self::NetworkPolicy(record) => record.key.clone(),
            Self::PodDisruptionBudget(record) => record.key.clone(),
            Self::StatefulSet(record)
            | Self::Job(record)
            | Self::ReplicaSet(record)
            | Self::ReplicationController(record) => record.key.clone(),
        }
    }
}

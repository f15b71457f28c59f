//! Slim records of Kubernetes objects.
//!
//! Each record decodes straight from the API's JSON and keeps only what placement depends on.
//! Values that many objects share are interned, so they are stored once and compare by pointer.

mod affinity;
mod classes;
mod collections;
mod daemon_set;
mod decode;
mod disk;
mod drivers;
mod host_port;
mod hpa;
mod limit_range;
pub mod limits;
mod meta;
mod name;
mod namespace;
mod node;
mod non_zero;
mod placement;
mod pod;
mod pod_spec;
mod preferences;
mod quantity;
mod quota;
mod resources;
mod selector;
mod sorted_map;
mod spread;
mod storage;
mod text;
mod tier;
mod toleration;
mod volume;
mod workload;

pub use affinity::PodTerm;
pub use classes::{ConfigMap, PriorityClass, RuntimeClass};
pub use collections::{HashMap, HashSet, Shared};
pub use daemon_set::DaemonSet;
pub use decode::{DecodeError, decode};
pub use disk::CsiVolume;
pub use drivers::{CsiDriver, CsiNode, DeviceClass, VolumeAttachment};
pub use hpa::Hpa;
pub use limit_range::{Bounds, LimitRange};
pub use meta::{DELETION_COST, Key, Labels, Meta, OwnerKind, OwnerReference, WorkloadRef};
pub use name::{CPU, MEMORY, Name, PODS};
pub use namespace::{Namespace, NamespaceAnnotations};
pub use node::Node;
pub use placement::{NodeRules, Placement};
pub use pod::{Pod, PodInfo, PodUsage, SchedulingState, owner};
pub use pod_spec::{Container, PodSpec};
pub use quantity::Quantity;
pub use quota::{Quota, QuotaItem, StorageItem};
pub use resources::{Amounts, Requirements, Resources, Side, is_extended, is_huge_pages};
pub use selector::{LabelSelector, NodeSelector, Operator, Requirement};
pub use spread::{NodeInclusionPolicies, Spread, TopologySpreadConstraint};
pub use storage::{Availability, ClaimSpec, PersistentVolume, PersistentVolumeClaim, StorageClass};
pub use text::{is_unprintable, printable, shell_word};
pub use tier::{TIER_LABEL, Tier};
pub use toleration::Toleration;
pub use volume::{Volume, Volumes};
pub use workload::{Deployment, Revision, Template};

//! Identity and labels.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Deserializer, de::IgnoredAny};

use super::{
    limits::{MAX_LABELS, shortened},
    name::Name,
    sorted_map,
};

/// A ReplicaSet that scales down ends the Ready Pods with the lowest value first.
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

/// The namespace is empty for a cluster-scoped object. Names are mostly unique, so not interned.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub namespace: Name,
    pub name: Arc<str>,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            f.pad(&self.name)
        } else {
            f.pad(&format!("{}/{}", self.namespace, self.name))
        }
    }
}

/// The metadata that most records need. The rest, `managedFields` above all, is skipped unparsed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub namespace: Name,
    pub name: String,
    pub labels: Labels,
    pub generation: i64,
    pub creation_timestamp: Option<jiff::Timestamp>,
    pub deletion_timestamp: Option<IgnoredAny>,
    /// A manifest may have a number here.
    resource_version: serde_json::Value,
    owner_references: Vec<OwnerReference>,
    annotations: Annotations,
}

/// The others are skipped, since they can be large.
#[derive(Default, Deserialize)]
struct Annotations {
    /// A manifest may have a number here.
    #[serde(rename = "controller.kubernetes.io/pod-deletion-cost")]
    deletion_cost: Option<serde_json::Value>,
    #[serde(rename = "autoscaling.fission.io/refused")]
    refused: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct OwnerReference {
    pub kind: OwnerKind,
    pub name: Name,
    pub uid: Name,
    pub controller: bool,
}

impl OwnerReference {
    pub fn is_controlling_replica_set(&self) -> bool {
        self.controller && self.kind == OwnerKind::ReplicaSet
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
pub enum OwnerKind {
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
    Node,
    #[default]
    #[serde(other)]
    Other,
}

/// The workload that made a Pod.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WorkloadRef {
    pub kind: OwnerKind,
    pub name: Name,
}

impl Meta {
    /// The low half of `resourceVersion`, which is enough to order writes that are close in time.
    #[expect(clippy::cast_possible_truncation, reason = "the low half")]
    pub fn revision(&self) -> u32 {
        let whole = self.resource_version.as_str().and_then(|text| text.parse::<u64>().ok());
        whole.unwrap_or(0) as u32
    }

    /// A handwritten dump may not say which owner is the controller.
    pub fn workload(&self) -> Option<WorkloadRef> {
        let owner = self.owner_references.iter().max_by_key(|owner| owner.controller)?;
        Some(WorkloadRef { kind: owner.kind, name: owner.name.clone() })
    }

    /// Whether something would make the object again elsewhere if its node went.
    pub fn is_movable(&self) -> bool {
        let mut kinds = self.owner_references.iter().map(|owner| owner.kind);
        kinds.any(|kind| !matches!(kind, OwnerKind::DaemonSet | OwnerKind::Node))
    }

    pub fn replica_set(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.is_controlling_replica_set())
    }

    /// 0 if it is missing or malformed, as for the ReplicaSet controller.
    pub fn deletion_cost(&self) -> i32 {
        let text = self.annotations.deletion_cost.as_ref().and_then(serde_json::Value::as_str);
        text.and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    pub fn refusal(&self) -> Option<Name> {
        Some(Name::from(&*shortened(self.annotations.refused.as_ref()?.as_str()?, 600)))
    }

    pub fn key(&self) -> Key {
        Key { namespace: self.namespace.clone(), name: self.name.as_str().into() }
    }
}

/// Sorted by key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Labels(Arc<[(Name, Name)]>);

impl Labels {
    pub fn get(&self, key: &Name) -> Option<&Name> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// For a key that is not interned yet.
    pub fn find(&self, key: &str) -> Option<&Name> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Name)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.iter().all(|(key, value)| self.get(key) == Some(value))
    }

    /// For a Node, which can have many and is no tenant's.
    pub(super) fn deserialize_all<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Self, D::Error> {
        sorted_map::deserialize(deserializer, |_, _| true).map(|entries| Self(entries.into()))
    }

    /// The union, in which `other` wins.
    pub fn overlaid(&self, other: &Self) -> Self {
        self.0.iter().chain(&*other.0).cloned().collect()
    }
}

impl FromIterator<(Name, Name)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Name, Name)>>(entries: I) -> Self {
        Self(sorted_map::sorted(entries.into_iter().collect()).into())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        sorted_map::deserialize(deserializer, keeps_label).map(|entries| Self(entries.into()))
    }
}

/// Beyond the limit there is still room for the labels that Autofission itself reads.
fn keeps_label(key: &Name, kept: usize) -> bool {
    if kept < MAX_LABELS {
        return true;
    }
    let is_read = key.starts_with("autoscaling.fission.io/")
        || matches!(&**key, "executorType" | "functionUid" | "fission.io/function-version");
    is_read && kept < MAX_LABELS + 16
}

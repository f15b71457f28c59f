//! Small objects that a Pod refers to by name.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::{
    meta::{Key, Labels, Meta},
    name::Name,
    resources::Resources,
    toleration::Toleration,
};

fn key_of_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Key, D::Error> {
    Meta::deserialize(deserializer).map(|metadata| metadata.key())
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PriorityClass {
    #[serde(rename = "metadata", deserialize_with = "key_of_metadata")]
    pub key: Key,
    pub value: i32,
    pub global_default: bool,
    pub preemption_policy: Name,
}

impl PriorityClass {
    pub fn preempts(&self) -> bool {
        self.preemption_policy != "Never"
    }

    /// Every cluster has these, though a dump of it may not.
    pub fn built_in() -> [Self; 2] {
        let class = |name, value| Self { key: Key::new("", name), value, ..Self::default() };
        [
            class("system-cluster-critical", 2_000_000_000),
            class("system-node-critical", 2_000_001_000),
        ]
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct RuntimeClass {
    #[serde(rename = "metadata", deserialize_with = "key_of_metadata")]
    pub key: Key,
    pub overhead: Overhead,
    pub scheduling: Scheduling,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Overhead {
    pub pod_fixed: Resources,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduling {
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct ConfigMap {
    #[serde(rename = "metadata", deserialize_with = "key_of_metadata")]
    pub key: Key,
    pub data: BTreeMap<String, String>,
}

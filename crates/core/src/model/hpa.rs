//! The slim HPA.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    meta::{Key, Labels},
    name::Name,
    pod::owner,
};

/// Longer than any value that Autofission writes.
const MAX_ANNOTATION_BYTES: usize = 512;

/// It has no `resourceVersion`, which would make each update of its status a change of the ledger.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Hpa {
    pub key: Key,
    pub owner: Option<Name>,
    /// The name of the Deployment that it scales.
    pub target: Option<Name>,
    pub min_replicas: u32,
    pub max_replicas: u32,
    /// Why it cannot calculate a number of replicas, unless that is because there are none.
    pub inactive: Option<Name>,
    /// Those that Autofission wrote. Without `held-for` there are none: Fission copies a Function's
    /// annotations to a new HPA, and they are soon out of date.
    pub annotations: BTreeMap<&'static str, String>,
}

impl Hpa {
    /// Whether it scales the Deployment of its own name, as Fission's do.
    pub fn scales_namesake(&self) -> bool {
        self.target.as_deref() == Some(&*self.key.name)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Name,
    status: Name,
    reason: Name,
}

impl Status {
    fn inactive_reason(self) -> Option<Name> {
        let active = self.conditions.into_iter().find(|each| each.r#type == "ScalingActive")?;
        (active.status == "False" && active.reason != "ScalingDisabled").then_some(active.reason)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    namespace: Name,
    name: String,
    labels: Labels,
    annotations: Annotations,
}

/// A manifest may have a number in any of these.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "autoscaling.fission.io/held-for")]
    held_for: Value,
    #[serde(rename = "autoscaling.fission.io/calculated-maxscale")]
    calculated: Value,
    #[serde(rename = "autoscaling.fission.io/ready-nodes")]
    ready_nodes: Value,
    #[serde(rename = "autoscaling.fission.io/limited-by")]
    limited_by: Value,
}

impl Annotations {
    fn written(self) -> BTreeMap<&'static str, String> {
        let mut written = BTreeMap::new();
        if !self.held_for.is_string() {
            return written;
        }
        for (key, value) in [
            ("autoscaling.fission.io/held-for", self.held_for),
            ("autoscaling.fission.io/calculated-maxscale", self.calculated),
            ("autoscaling.fission.io/ready-nodes", self.ready_nodes),
            ("autoscaling.fission.io/limited-by", self.limited_by),
        ] {
            if let Value::String(text) = value
                && text.len() <= MAX_ANNOTATION_BYTES
            {
                written.insert(key, text);
            }
        }
        written
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    scale_target_ref: Target,
    min_replicas: Option<u32>,
    max_replicas: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    kind: String,
    name: String,
}

impl From<Wire> for Hpa {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        let target = spec.scale_target_ref;
        Self {
            owner: owner(&metadata.labels),
            target: (target.kind == "Deployment").then(|| target.name.as_str().into()),
            min_replicas: spec.min_replicas.unwrap_or(1),
            max_replicas: spec.max_replicas,
            inactive: status.inactive_reason(),
            annotations: metadata.annotations.written(),
            key: Key { namespace: metadata.namespace, name: metadata.name.into() },
        }
    }
}

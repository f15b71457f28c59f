//! The slim `PodDisruptionBudget`.

use serde::Deserialize;

use super::{Key, LabelSelector, Meta};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct PodDisruptionBudget {
    pub key: Key,
    /// `None` covers no Pod.
    pub selector: Option<LabelSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
struct Spec {
    selector: Option<LabelSelector>,
}

impl From<Wire> for PodDisruptionBudget {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        Self { key: metadata.key(), selector: spec.selector.map(LabelSelector::within_limits) }
    }
}

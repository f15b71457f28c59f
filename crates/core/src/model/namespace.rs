//! The slim Namespace.

use serde::Deserialize;

use super::{meta::Labels, name::Name};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Namespace {
    pub name: Name,
    pub labels: Labels,
    pub annotations: NamespaceAnnotations,
}

/// Those that the admission plugins `PodNodeSelector` and `PodTolerationRestriction` read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct NamespaceAnnotations {
    #[serde(rename = "scheduler.alpha.kubernetes.io/node-selector")]
    pub node_selector: String,
    #[serde(rename = "scheduler.alpha.kubernetes.io/defaultTolerations")]
    pub default_tolerations: String,
    #[serde(rename = "scheduler.alpha.kubernetes.io/tolerationsWhitelist")]
    pub tolerations_whitelist: String,
}

impl Namespace {
    /// What the API server puts on every namespace.
    pub fn implicit_labels(name: &Name) -> Labels {
        Labels::from_iter([("kubernetes.io/metadata.name".into(), name.clone())])
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: Name,
    labels: Labels,
    annotations: NamespaceAnnotations,
}

impl From<Wire> for Namespace {
    fn from(Wire { metadata }: Wire) -> Self {
        let Metadata { name, labels, annotations } = metadata;
        Self { labels: labels.overlaid(&Self::implicit_labels(&name)), name, annotations }
    }
}

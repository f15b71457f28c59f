//! The slim Namespace.

use serde::Deserialize;

use super::{limits::shortened, meta::Labels, name::Name};

/// Each is parsed for every Function of the namespace. A longer one is malformed once shortened.
const MAX_ANNOTATION_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Namespace {
    pub name: Name,
    pub labels: Labels,
    pub annotations: NamespaceAnnotations,
}

/// Those that the admission plugins `PodNodeSelector` and `PodTolerationRestriction` read, and
/// Autofission's own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct NamespaceAnnotations {
    #[serde(rename = "scheduler.alpha.kubernetes.io/node-selector")]
    pub node_selector: String,
    #[serde(rename = "scheduler.alpha.kubernetes.io/defaultTolerations")]
    pub default_tolerations: String,
    #[serde(rename = "scheduler.alpha.kubernetes.io/tolerationsWhitelist")]
    pub tolerations_whitelist: String,
    #[serde(rename = "autoscaling.fission.io/weight")]
    pub weight: Option<String>,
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
        let Metadata { name, labels, mut annotations } = metadata;
        for text in [
            &mut annotations.node_selector,
            &mut annotations.default_tolerations,
            &mut annotations.tolerations_whitelist,
        ] {
            *text = shortened(text, MAX_ANNOTATION_BYTES).into_owned();
        }
        Self { labels: labels.overlaid(&Self::implicit_labels(&name)), name, annotations }
    }
}

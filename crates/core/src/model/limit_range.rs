//! The slim LimitRange.

use serde::Deserialize;

use super::{
    limits::MAX_RESOURCE_NAMES,
    meta::{Key, Meta},
    name::Name,
    resources::{Requirements, Resources},
};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct LimitRange {
    pub key: Key,
    /// For containers that lack a value.
    pub defaults: Requirements,
    pub container: Vec<Bounds>,
    pub pod: Vec<Bounds>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bounds {
    r#type: Name,
    pub min: Resources,
    pub max: Resources,
    pub max_limit_request_ratio: Resources,
    default: Resources,
    default_request: Resources,
}

impl Bounds {
    fn within_limits(mut self) -> Self {
        for resources in [
            &mut self.min,
            &mut self.max,
            &mut self.max_limit_request_ratio,
            &mut self.default,
            &mut self.default_request,
        ] {
            resources.truncate(MAX_RESOURCE_NAMES);
        }
        self
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    limits: Vec<Bounds>,
}

impl From<Wire> for LimitRange {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let of_type = |name: &str| -> Vec<Bounds> {
            let listed = spec.limits.iter().filter(|bounds| bounds.r#type == name);
            listed.cloned().map(Bounds::within_limits).collect()
        };
        let container = of_type("Container");
        let mut defaults = Requirements::default();
        for bounds in &container {
            // A stored LimitRange is completed like this already; one from a manifest is not.
            let mut limits = bounds.default.clone();
            limits.fill(&bounds.max);
            let mut requests = bounds.default_request.clone();
            requests.fill(&limits);
            requests.fill(&bounds.min);
            defaults.overlay(&Requirements { requests, limits, claims: Vec::new() });
        }
        Self { key: metadata.key(), defaults, container, pod: of_type("Pod") }
    }
}

//! The slim Environment.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    layer::{ContainerLayer, PodLayer},
    spec::decode_spec,
};
use crate::model::{DecodeError, Key, Labels, Meta, Name, Requirements};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Environment {
    pub key: Key,
    pub uid: Name,
    pub labels: Labels,
    /// Why the spec could not be read. The fields below are then empty.
    pub spec_error: Option<DecodeError>,
    pub resources: Requirements,
    /// Fission's command line leaves it out unless asked, which means 0.
    pub grace_seconds: i64,
    pub container: Option<ContainerLayer>,
    pub podspec: Option<PodLayer>,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Metadata,
    spec: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    uid: Name,
    #[serde(flatten)]
    common: Meta,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    resources: Requirements,
    #[serde(rename = "terminationGracePeriod")]
    termination_grace_period: i64,
    runtime: Runtime,
}

#[derive(Default, Deserialize)]
struct Runtime {
    container: Option<ContainerLayer>,
    podspec: Option<PodLayer>,
}

impl From<Wire> for Environment {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let (spec, spec_error) = decode_spec::<Spec>(spec.as_deref());
        Self {
            key: metadata.common.key(),
            uid: metadata.uid,
            labels: metadata.common.labels,
            spec_error,
            resources: spec.resources,
            grace_seconds: spec.termination_grace_period,
            container: spec.runtime.container,
            podspec: spec.runtime.podspec,
        }
    }
}

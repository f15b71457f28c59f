//! The slim Environment.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    layer::{ContainerLayer, PodLayer},
    spec::decode_spec,
};
use crate::model::{
    Container, DecodeError, Key, Labels, Meta, Name, Requirements,
    limits::{MAX_RESOURCE_NAMES, MAX_VALUES, count_values},
};

/// While it is decoded, a spec can take a hundred times its size.
const MAX_SPEC_BYTES: usize = 256 << 10;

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

impl Spec {
    /// The spec, or an empty one and the error.
    fn decode(raw: Option<&RawValue>) -> (Self, Option<DecodeError>) {
        if raw.is_none_or(|raw| raw.get().len() <= MAX_SPEC_BYTES) {
            let (spec, error) = decode_spec::<Self>(raw);
            if !spec.exceeds_limits() {
                return (spec, error);
            }
        }
        let cause = format!(
            "it has more than 256 KiB, {MAX_VALUES} values or {MAX_RESOURCE_NAMES} resource names: \
             remove some"
        );
        (Self::default(), Some(DecodeError { path: "spec".to_owned(), cause }))
    }

    /// Every Function of the Environment repeats all this in its replica.
    fn exceeds_limits(&self) -> bool {
        let Runtime { container, podspec } = &self.runtime;
        let mut all = podspec.as_ref().map(|layer| layer.value.clone()).unwrap_or_default();
        all.containers.extend(container.as_ref().map(|layer| layer.value.clone()));
        all.containers
            .push(Container { resources: self.resources.clone(), ..Container::default() });
        all.exceeds_limits() || count_values(&(container, podspec)) > MAX_VALUES
    }
}

impl From<Wire> for Environment {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let (spec, spec_error) = Spec::decode(spec.as_deref());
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

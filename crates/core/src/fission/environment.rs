//! The slim Environment.

use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, value::RawValue};

use super::{
    function::decode_spec,
    names::{ContainerNames, PodNames},
};
use crate::model::{Container, DecodeError, Key, Labels, Meta, Name, PodSpec, Requirements};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Environment {
    pub key: Key,
    pub uid: Name,
    pub labels: Labels,
    /// Why the spec could not be read. The fields below are then empty.
    pub broken: Option<DecodeError>,
    pub resources: Requirements,
    pub container: Option<Layer<Container, ContainerNames>>,
    pub podspec: Option<PodLayer>,
}

/// Something that Fission merges into the Pod, with the names that can clash when it does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layer<T, N> {
    pub value: T,
    pub names: N,
}

pub type PodLayer = Layer<PodSpec, PodNames>;

impl<'de, T: de::DeserializeOwned, N: de::DeserializeOwned> Deserialize<'de> for Layer<T, N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let tree = Value::deserialize(deserializer)?;
        Ok(Self {
            value: serde_path_to_error::deserialize(&tree).map_err(de::Error::custom)?,
            names: serde_path_to_error::deserialize(&tree).map_err(de::Error::custom)?,
        })
    }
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
    runtime: Runtime,
}

#[derive(Default, Deserialize)]
struct Runtime {
    container: Option<Layer<Container, ContainerNames>>,
    podspec: Option<PodLayer>,
}

impl From<Wire> for Environment {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let (spec, broken) = decode_spec::<Spec>(spec.as_deref());
        Self {
            key: metadata.common.key(),
            uid: metadata.uid,
            labels: metadata.common.labels,
            broken,
            resources: spec.resources,
            container: spec.runtime.container,
            podspec: spec.runtime.podspec,
        }
    }
}

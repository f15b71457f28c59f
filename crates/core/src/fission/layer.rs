//! A container or a Pod spec that Fission merges into the Pod.

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::names::{ContainerNames, PodNames};
use crate::model::{Container, PodSpec};

/// The value, with the names that can clash in the merge.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Layer<T, N> {
    pub value: T,
    pub names: N,
}

pub type ContainerLayer = Layer<Container, ContainerNames>;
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

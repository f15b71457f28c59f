//! A Namespace's weight, which counts under `--sharing=namespace`.

use crate::{
    fission::{excerpt, parse_weight},
    model::Name,
    scheduling::ClusterIndex,
};

pub struct MalformedWeight {
    pub value: String,
    /// What a right value is.
    pub wanted: &'static str,
}

/// A malformed one counts as 1.
pub fn weight(cluster: &ClusterIndex, namespace: &Name) -> u32 {
    read(cluster, namespace).unwrap_or(1)
}

pub fn read(cluster: &ClusterIndex, namespace: &Name) -> Result<u32, MalformedWeight> {
    let text = cluster.namespace(namespace).and_then(|found| found.annotations.weight.as_ref());
    let Some(text) = text else { return Ok(1) };
    parse_weight(text.trim()).map_err(|wanted| MalformedWeight { value: excerpt(text), wanted })
}

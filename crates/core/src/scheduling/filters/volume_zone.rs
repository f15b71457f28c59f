//! A bound volume that is labelled with zones or a region keeps its Pods there.

use super::volume_binding::OUT_OF_REACH;
use crate::{
    model::{Labels, Name, PodInfo, Volume},
    scheduling::{
        filter::{Context, Filter, Input, NodeInfo},
        node_fit::{FitLimit, NodeReason},
        signature::Signature,
        volume_claims::{self, PvcState},
    },
};

pub static OTHER_ZONE: NodeReason =
    NodeReason { describe: |_| "is outside a volume's zone".to_owned(), ..OUT_OF_REACH };

const ZONE: &str = "topology.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";
/// Each label, and the one that a node may have in its place.
const LABELS: [(&str, &str); 4] = [
    (ZONE, ZONE),
    (REGION, REGION),
    ("failure-domain.beta.kubernetes.io/zone", ZONE),
    ("failure-domain.beta.kubernetes.io/region", REGION),
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct VolumeZone(Vec<Zones>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Zones {
    label: &'static str,
    successor: &'static str,
    values: Vec<Name>,
}

impl Zones {
    fn of(volume_labels: &Labels) -> Vec<Self> {
        let mut all = Vec::new();
        for (label, successor) in LABELS {
            let Some(list) = volume_labels.find(label) else { continue };
            let values: Vec<_> = list.split("__").map(Name::from).collect();
            // The scheduler ignores a list with an empty entry.
            if values.iter().all(|value| !value.is_empty()) {
                all.push(Self { label, successor, values });
            }
        }
        all
    }

    fn include(&self, node_labels: &Labels) -> bool {
        let value = node_labels.find(self.label).or_else(|| node_labels.find(self.successor));
        value.is_some_and(|value| self.values.contains(value))
    }
}

impl Filter for VolumeZone {
    fn input() -> Input {
        Input::Node
    }

    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        let catalog = &context.cluster.snapshot.catalog;
        let mut zones = Vec::new();
        // The plugin passes over ephemeral volumes.
        for volume in pod.placement.volumes.iter().filter(|each| matches!(each, Volume::Claim(_))) {
            if let Some(PvcState::Bound(volume)) =
                volume_claims::of_volume(catalog, &pod.namespace, volume)
            {
                zones.extend(Zones::of(&volume.labels));
            }
        }
        if zones.is_empty() { None } else { Some(Self(zones)) }
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        let labels = &node.node.labels;
        let has_no_zone = || LABELS.iter().all(|(label, _)| labels.find(label).is_none());
        if self.0.iter().all(|zones| zones.include(labels)) || has_no_zone() {
            return Ok(());
        }
        Err(FitLimit::Rejected(&OTHER_ZONE))
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(self.clone()))
    }
}

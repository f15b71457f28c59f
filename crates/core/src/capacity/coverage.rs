//! What is not known of a Pod's volumes and devices.

use std::collections::BTreeSet;

use super::devices;
use crate::{
    ledger::Kind,
    model::PodInfo,
    scheduling::{
        ClusterIndex,
        volume_claims::{self, ClaimState},
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Gap {
    #[error("volumes ({} were not read)", .0.plural())]
    Volumes(Kind),
    #[error("where an ephemeral volume lands that is bound immediately")]
    ImmediateBinding,
    #[error("DRA devices")]
    Devices,
    #[error("DRA devices (deviceclasses were not read)")]
    UnreadDevices,
}

pub fn gaps(cluster: &ClusterIndex, pod: &PodInfo) -> BTreeSet<Gap> {
    let catalog = &cluster.snapshot.catalog;
    let mut gaps = BTreeSet::new();
    let mut attaches = pod.placement.volumes.disks().any(|disk| disk.as_csi_volume().is_some());
    for claim in volume_claims::of_pod(catalog, pod) {
        match claim {
            ClaimState::Unknown(kind) => {
                gaps.insert(Gap::Volumes(kind));
            }
            ClaimState::Bound(volume) => attaches |= volume.csi.is_some(),
            ClaimState::Unbound(claim) => {
                attaches |= claim.driver().is_some();
                if !claim.waits_for_consumer() {
                    gaps.insert(Gap::ImmediateBinding);
                }
                if catalog.unreadable.contains(&Kind::PersistentVolume) {
                    gaps.insert(Gap::Volumes(Kind::PersistentVolume));
                }
            }
            ClaimState::Blocked(_) => {}
        }
    }
    for kind in [Kind::CsiNode, Kind::VolumeAttachment] {
        if attaches && catalog.unreadable.contains(&kind) {
            gaps.insert(Gap::Volumes(kind));
        }
    }
    if devices::are_requested(cluster, pod) {
        gaps.insert(Gap::Devices);
    } else if devices::may_be_requested(cluster, pod) {
        gaps.insert(Gap::UnreadDevices);
    }
    gaps
}

/// Whether every rule that the scheduler applies to the Pod is followed here.
pub fn is_complete(cluster: &ClusterIndex, pod: &PodInfo) -> bool {
    pod.placement.unmodelled.is_empty() && gaps(cluster, pod).is_empty()
}

//! What is not known of a Pod's volumes and devices.

use std::collections::BTreeSet;

use super::{devices, model::Cluster};
use crate::{
    ledger::Kind,
    model::PodInfo,
    plan::Plan,
    scheduling::{
        ClusterIndex, pending,
        volume_claims::{self, PvcState},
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
            PvcState::Unknown(kind) => {
                gaps.insert(Gap::Volumes(kind));
            }
            PvcState::Bound(volume) => attaches |= volume.csi.is_some(),
            PvcState::Unbound(claim) => {
                attaches |= claim.driver().is_some();
                if !claim.waits_for_consumer() {
                    gaps.insert(Gap::ImmediateBinding);
                }
                if catalog.unreadable.contains(&Kind::PersistentVolume) {
                    gaps.insert(Gap::Volumes(Kind::PersistentVolume));
                }
            }
            PvcState::Blocked(_) => {}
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

/// What is not known of the volumes and devices of the waiting Pods.
pub fn gaps_of_waiting(cluster: &Cluster) -> BTreeSet<Gap> {
    let waiting = pending::waiting_pods(cluster, &cluster.plans.managed);
    waiting.flat_map(|pod| gaps(cluster, &pod.info)).collect()
}

/// All that a Function's verdict leaves out.
pub fn unmodelled(
    cluster: &Cluster,
    plan: &Plan,
    replica: &PodInfo,
    of_waiting: &BTreeSet<Gap>,
) -> Vec<String> {
    let mut names: Vec<_> = replica.placement.unmodelled.iter().map(ToString::to_string).collect();
    let gaps = gaps(cluster, replica);
    names.extend(gaps.iter().map(ToString::to_string));
    let of_waiting = of_waiting.difference(&gaps);
    names.extend(of_waiting.map(|gap| format!("for a waiting Pod, {gap}")));
    for kind in &cluster.plans.catalog.unreadable {
        if kind.affects_verdicts() && !kind.is_for_volumes_or_devices() && !kind.is_for_drains() {
            names.push(format!("{} (forbidden by RBAC)", kind.description()));
        }
    }
    names.extend(cluster.plans.fission.notes.iter().cloned());
    if let Some(tiers) = &plan.tiers {
        names.extend(tiers.problems.iter().map(ToString::to_string));
    }
    names
}

//! A Function's running replicas.

use std::sync::Arc;

use crate::{
    model::{HashSet, Pod, Tier},
    plan::Plan,
    scheduling::{BoundPod, ClusterIndex, saturating_count},
};

/// Fission's rollouts surge by 20%.
const SURGE_DIVISOR: usize = 5;

/// The bound, non-terminating ones, without those by which a rollout surges.
pub fn running(cluster: &ClusterIndex, plan: &Plan) -> u32 {
    let pods = cluster.pods_of(&plan.owner).iter();
    let running = saturating_count(pods.filter(|pod| pod.is_running()).count());
    match &plan.deployment {
        Some(deployment) if deployment.rolling_out => running.min(deployment.replicas),
        _ => running,
    }
}

/// The Pending Pods that a lower ceiling would remove. None takes a Function below its base
/// replicas, and a rollout would only surge again.
pub fn droppable<'a>(cluster: &'a ClusterIndex, plan: &Plan) -> Vec<&'a Arc<Pod>> {
    let live = cluster.pods_of(&plan.owner).iter().filter(|pod| !pod.terminating);
    let (mut pending, bound): (Vec<_>, Vec<_>) = live.partition(|pod| pod.node.is_none());
    let mut staying = bound.len().max(plan.function.floor() as usize);
    if plan.is_rolling_out() {
        staying += staying.div_ceil(SURGE_DIVISOR);
    }
    let beyond = (bound.len() + pending.len()).saturating_sub(staying);
    pending.retain(|pod| plan.tier_of(pod) != Some(Tier::Base));
    pending.truncate(beyond);
    pending
}

/// The Pending Pods for which the scheduler has preempted others.
pub fn nominated(cluster: &ClusterIndex, plan: &Plan) -> u32 {
    let unplaced = cluster.pods_of(&plan.owner).unplaced.iter();
    saturating_count(unplaced.filter(|pod| pod.nominated.is_some() && !pod.terminating).count())
}

/// The running ones that are not base.
pub fn surplus<'a>(cluster: &'a ClusterIndex, plan: &Plan) -> Vec<&'a BoundPod> {
    let pods = cluster.pods_of(&plan.owner);
    let base: HashSet<_> =
        plan.base_replicas(pods.iter()).iter().map(|pod| pod.address()).collect();
    let running = pods.bound.iter().filter(|replica| !replica.pod.terminating);
    running.filter(|replica| !base.contains(&replica.pod.address())).collect()
}

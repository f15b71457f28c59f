//! A Function's running replicas.

use super::plan::Plan;
use crate::{
    model::Tier,
    scheduling::{BoundPod, ClusterIndex, saturating_count},
};

/// The bound, non-terminating ones, without those by which a rollout surges.
pub fn running(cluster: &ClusterIndex, plan: &Plan) -> u32 {
    let pods = cluster.pods_of(&plan.owner).iter();
    let running = saturating_count(pods.filter(|pod| pod.is_running()).count());
    match &plan.deployment {
        Some(deployment) if deployment.rolling_out => running.min(deployment.replicas),
        _ => running,
    }
}

/// Of those without a tier, the oldest stand in for missing base replicas.
pub fn surplus<'a>(cluster: &'a ClusterIndex, plan: &Plan) -> Vec<&'a BoundPod> {
    let mut missing_base = plan.function.floor() as usize;
    let mut surplus = Vec::new();
    let mut untiered = Vec::new();
    for replica in &cluster.pods_of(&plan.owner).bound {
        if replica.pod.terminating {
            continue;
        }
        match plan.tier_of(&replica.pod) {
            Some(Tier::Base) => missing_base = missing_base.saturating_sub(1),
            Some(Tier::Surplus) => surplus.push(replica),
            None => untiered.push(replica),
        }
    }
    untiered.sort_by_key(|replica| replica.pod.created);
    surplus.extend(untiered.into_iter().skip(missing_base));
    surplus
}

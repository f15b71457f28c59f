//! How many replicas a Function wants. Only one that can have Pods wants more than it runs.

use crate::{
    cluster::{Cluster, coverage, replicas},
    model::{Deployment, PodInfo},
    plan::Plan,
    reclaim::{ClaimHistory, ClaimId},
};

/// `None` if it is busy, and wants all it can get.
pub fn demand(
    cluster: &Cluster,
    history: &ClaimHistory,
    plan: &Plan,
    replica: &PodInfo,
) -> Option<u32> {
    let function = &plan.function;
    let running = || replicas::running(cluster, plan);
    if history.has_suspended(&ClaimId::FairShare(function.key.clone())) {
        return Some(running());
    }
    let desired = match &plan.deployment {
        None if !will_be_deployed(cluster, plan) => return Some(running()),
        None => function.min_scale,
        Some(deployment) if !can_grow(cluster, plan, deployment, replica) => {
            return Some(running().min(deployment.replicas));
        }
        Some(deployment) => deployment.replicas,
    };
    let ceiling = plan.stored_ceiling(&cluster.snapshot);
    let is_busy = ceiling.is_some_and(|ceiling| desired >= ceiling);
    if is_busy { None } else { Some(desired) }
}

/// As far as that is certain.
fn will_be_deployed(cluster: &Cluster, plan: &Plan) -> bool {
    let function = &plan.function;
    let fission = &cluster.plans.fission;
    !fission.has_dynamic_tenants
        && !fission.ignores(&function.key.namespace)
        && !function.environment.namespace.is_empty()
}

/// Whether room is all that its next replica lacks, as far as can be seen.
fn can_grow(cluster: &Cluster, plan: &Plan, deployment: &Deployment, replica: &PodInfo) -> bool {
    // A full quota is room too, which the namespace's other Functions may hold.
    if deployment.refusal.is_some() && !deployment.exceeded_quota {
        return false;
    }
    let unplaced = &cluster.pods_of(&plan.owner).unplaced;
    let mut pending = unplaced.iter().filter(|pod| !pod.terminating).peekable();
    if pending.peek().is_none() {
        return true;
    }
    coverage::is_complete(cluster, replica) && !pending.any(|pod| pod.is_gated())
}

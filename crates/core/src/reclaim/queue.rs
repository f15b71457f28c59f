//! The Pods and workloads that may need room which replicas hold, in the order of their turn.

use std::cmp::Reverse;

use super::{
    claim::{Claim, ClaimId},
    refused,
};
use crate::{
    cluster::{Cluster, coverage, replicas},
    fission::Owner,
    model::{HashMap, HashSet, Pod},
    plan::Plan,
};

/// A claim before planning, with the number of its Pods.
pub type Request = (Claim, u32);

pub fn requests(cluster: &Cluster) -> Vec<Request> {
    let mut requests = unschedulable_pods(cluster);
    requests.extend(refused::requests(cluster));
    requests.sort_by_key(|(claim, _)| (Reverse(claim.pod.info.priority), claim.pod.created));
    requests
}

fn owner_of(pod: &Pod) -> Option<Owner> {
    Some(Owner { namespace: pod.key.namespace.clone(), uid: pod.owner.clone()? })
}

fn unschedulable_pods(cluster: &Cluster) -> Vec<Request> {
    let mut requests = Vec::new();
    let mut base_by_owner = HashMap::default();
    let mut seen_owners = HashSet::default();
    for pod in cluster.snapshot.unbound.iter() {
        let is_nominated =
            pod.nominated.as_ref().is_some_and(|node| cluster.snapshot.position(node).is_some());
        // No cut is made on a guess: where a rule is not modelled, it may be what bars the Pod.
        let is_modelled = coverage::is_complete(cluster, &pod.info);
        if !pod.is_unschedulable() || pod.terminating || is_nominated || !is_modelled {
            continue;
        }
        let mut claim = Claim::new(ClaimId::Pod(pod.key.clone()), pod.clone());
        if let Some(owner) = owner_of(pod) {
            if let Some(plan) = cluster.plans.managed_plan(&owner) {
                let base = base_by_owner
                    .entry(owner.clone())
                    .or_insert_with(|| pending_base(cluster, plan));
                if !base.contains(&pod.address()) {
                    continue;
                }
            }
            let runs_none = || !cluster.pods_of(&owner).iter().any(|pod| pod.is_running());
            claim.first_replica = seen_owners.insert(owner.clone()) && runs_none();
            claim.waits = !claim.first_replica;
        }
        requests.push((claim, 1));
    }
    requests
}

/// The addresses of a managed Function's Pending Pods that are base, or stand in for base replicas.
fn pending_base(cluster: &Cluster, plan: &Plan) -> HashSet<usize> {
    let mut base = plan.base_replicas(cluster.pods_of(&plan.owner).iter());
    base.retain(|pod| pod.node.is_none() && !makes_own_room(cluster, plan, pod));
    base.iter().map(|pod| pod.address()).collect()
}

/// In a rollout its ceiling is one lower, which frees the room of one of its own replicas.
pub(super) fn makes_own_room(cluster: &Cluster, plan: &Plan, new: &Pod) -> bool {
    let is_as_large = |old: &Pod| {
        new.amounts().iter().all(|(resource, amount)| old.amounts().of(resource) >= amount)
    };
    plan.is_rolling_out()
        && replicas::running(cluster, plan) > plan.function.floor()
        && cluster.pods_of(&plan.owner).bound.iter().any(|old| is_as_large(&old.pod))
}

//! The Pods and Deployments that may need room which replicas hold, in the order of their turn.

use std::{cmp::Reverse, sync::Arc};

use super::claim::{Claim, ClaimId};
use crate::{
    cluster::{Cluster, coverage, replicas},
    drain,
    fission::{Origins, Owner, Replica, Sibling},
    model::{Deployment, HashMap, HashSet, Name, Pod, Tier},
    plan::Plan,
    scheduling::saturating_count,
};

/// A claim before planning, with the number of its Pods.
pub type Request = (Claim, u32);

pub fn requests(cluster: &Cluster) -> Vec<Request> {
    let mut requests = unschedulable_pods(cluster);
    requests.extend(refused_deployments(cluster));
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
fn makes_own_room(cluster: &Cluster, plan: &Plan, new: &Pod) -> bool {
    let is_as_large = |old: &Pod| {
        new.amounts().iter().all(|(resource, amount)| old.amounts().of(resource) >= amount)
    };
    plan.is_rolling_out()
        && replicas::running(cluster, plan) > plan.function.floor()
        && cluster.pods_of(&plan.owner).bound.iter().any(|old| is_as_large(&old.pod))
}

fn refused_deployments(cluster: &Cluster) -> Vec<Request> {
    let deployments = cluster.plans.catalog.deployments.iter();
    let refused: Vec<_> =
        deployments.filter(|each| each.exceeded_quota && !each.terminating).collect();
    let mut by_namespace: HashMap<&Name, Vec<&Arc<Pod>>> =
        refused.iter().map(|deployment| (&deployment.key.namespace, Vec::new())).collect();
    if refused.is_empty() {
        return Vec::new();
    }
    for pod in cluster.snapshot.pods().filter(|pod| !pod.terminating) {
        if let Some(pods) = by_namespace.get_mut(&pod.key.namespace) {
            pods.push(pod);
        }
    }
    let request = |deployment: &Arc<Deployment>| {
        refused_deployment(cluster, deployment, &by_namespace[&deployment.key.namespace])
    };
    refused.into_iter().filter_map(request).collect()
}

/// Its Pods are counted in the ledger, since its status lags behind them.
fn refused_deployment(
    cluster: &Cluster,
    deployment: &Deployment,
    in_namespace: &[&Arc<Pod>],
) -> Option<Request> {
    let namespace = &deployment.key.namespace;
    let has_labels = deployment.selector.iter().next().is_some();
    let selector = if has_labels { &deployment.selector } else { &deployment.template.labels };
    let own: Vec<_> =
        in_namespace.iter().filter(|pod| pod.info.labels.includes(selector)).collect();
    let existing = saturating_count(own.len());

    let owner = deployment.owner.clone().map(|uid| Owner { namespace: namespace.clone(), uid });
    let plan = owner.and_then(|owner| cluster.plans.managed_plan(&owner));
    let defaults = cluster.plans.defaults(namespace);
    let template = deployment.template.clone();
    let mut replica = Replica::new(namespace.clone(), template, Origins::default(), &defaults);
    if plan.is_some_and(|plan| plan.drain == Some(Ok(()))) && replica.rejection.is_none() {
        replica = replica.with_drain(drain::container_for(&replica.spec), &defaults).ok()?;
    }
    if replica.rejection.is_some() || !coverage::is_complete(cluster, &replica.info) {
        return None;
    }
    let sibling = Sibling::best(Some(deployment), own.iter().map(|pod| &****pod));
    let info = replica.admitted(sibling, cluster.namespace(namespace));
    let mut pod = Pod::to_be_created(deployment.key.clone(), deployment.owner.clone(), info);
    pod.created = deployment.refused_since.try_into().unwrap_or(0);

    let mut wanted = deployment.replicas;
    let mut surges = deployment.rolling_out;
    if let Some(plan) = plan {
        pod = plan.in_tier(pod, Tier::Base);
        wanted = wanted.min(plan.function.floor());
        // One replica less does not make room in a quota that is overdrawn.
        surges &= !makes_own_room(cluster, plan, &pod) || cluster.quotas.are_overdrawn(&pod.info);
    }
    let needs_surge = surges && existing <= deployment.replicas;
    let missing = wanted.saturating_sub(existing).max(u32::from(needs_surge));

    let mut claim = Claim::new(ClaimId::Quota(deployment.key.clone()), Arc::new(pod));
    claim.progress = existing;
    claim.first_replica = deployment.owner.is_some() && existing == 0;
    claim.waits = !claim.first_replica;
    (missing > 0).then_some((claim, missing))
}

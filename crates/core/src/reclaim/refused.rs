//! The workloads that lack Pods where a quota may be the cause. A refused Pod never exists, so its
//! controller claims the room.

use std::sync::Arc;

use super::{
    Claim, ClaimId,
    queue::{Request, makes_own_room},
};
use crate::{
    cluster::{Cluster, coverage, daemon_pods},
    drain,
    fission::{Origins, Owner, Replica, Sibling},
    ledger::Kind,
    model::{Deployment, HashMap, Key, Name, OwnerKind, Pod, PodInfo, Tier, Workload},
    scheduling::saturating_count,
};

pub fn requests(cluster: &Cluster) -> Vec<Request> {
    // Only there can a replica hold what a quota lacks.
    let mut by_namespace = HashMap::<&Name, Vec<&Arc<Pod>>>::default();
    for owner in cluster.plans.managed.iter() {
        if cluster.snapshot.quotas.within(&owner.namespace).next().is_some() {
            by_namespace.entry(&owner.namespace).or_default();
        }
    }
    if by_namespace.is_empty() {
        return Vec::new();
    }
    let mut by_controller = HashMap::<_, Vec<&Pod>>::default();
    for pod in cluster.snapshot.pods().filter(|pod| !pod.terminating) {
        let Some(pods) = by_namespace.get_mut(&pod.key.namespace) else { continue };
        pods.push(pod);
        if let Some(controller) = &pod.info.workload {
            let key = (&pod.key.namespace, controller.kind, &*controller.name);
            by_controller.entry(key).or_default().push(pod);
        }
    }

    let catalog = &cluster.plans.catalog;
    let is_contested = |key: &Key| by_namespace.contains_key(&key.namespace);
    let pods_of = |kind, key: &Key| {
        by_controller.get(&(&key.namespace, kind, &*key.name)).cloned().unwrap_or_default()
    };
    let mut requests = Vec::new();
    for each in catalog.deployments.iter().filter(|each| each.exceeded_quota && !each.terminating) {
        let pods = by_namespace.get(&each.key.namespace);
        requests.extend(pods.and_then(|pods| refused_deployment(cluster, each, pods)));
    }
    for (kind, owner_kind, workloads) in [
        (Kind::StatefulSet, OwnerKind::StatefulSet, &catalog.stateful_sets),
        (Kind::Job, OwnerKind::Job, &catalog.jobs),
        (Kind::ReplicaSet, OwnerKind::ReplicaSet, &catalog.replica_sets),
        (
            Kind::ReplicationController,
            OwnerKind::ReplicationController,
            &catalog.replication_controllers,
        ),
    ] {
        for each in workloads.iter().filter(|each| is_contested(&each.key)) {
            requests.extend(short_workload(cluster, kind, each, &pods_of(owner_kind, &each.key)));
        }
    }
    for each in
        catalog.daemon_sets.iter().filter(|each| is_contested(&each.key) && !each.terminating)
    {
        let missing = daemon_pods::nodes_without_pod(&cluster.snapshot, each).len();
        if missing > 0
            && let Some(info) = daemon_pods::next_pod(&cluster.snapshot, &cluster.plans, each)
        {
            let existing = pods_of(OwnerKind::DaemonSet, &each.key).len();
            requests.extend(request(cluster, Kind::DaemonSet, &each.key, info, existing, missing));
        }
    }
    requests
}

fn short_workload(
    cluster: &Cluster,
    kind: Kind,
    workload: &Workload,
    own: &[&Pod],
) -> Option<Request> {
    let missing = (workload.replicas as usize).checked_sub(own.len()).filter(|count| *count > 0)?;
    let namespace = &workload.key.namespace;
    let defaults = cluster.plans.defaults(namespace);
    let replica =
        Replica::new(namespace.clone(), workload.template.clone(), Origins::default(), &defaults);
    if replica.rejection.is_some() {
        return None;
    }
    let sibling = Sibling::best(None, own.iter().copied());
    let info = replica.admitted(sibling, cluster.namespace(namespace));
    request(cluster, kind, &workload.key, info, own.len(), missing)
}

fn request(
    cluster: &Cluster,
    kind: Kind,
    key: &Key,
    info: PodInfo,
    existing: usize,
    missing: usize,
) -> Option<Request> {
    let is_counted = cluster.quotas.room_for(&info) < u32::MAX;
    if !is_counted || !coverage::is_complete(cluster, &info) {
        return None;
    }
    let pod = Pod::to_be_created(key.clone(), None, info);
    let mut claim = Claim::new(ClaimId::Quota(kind, key.clone()), Arc::new(pod));
    claim.progress = saturating_count(existing);
    Some((claim, saturating_count(missing)))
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

    let mut claim =
        Claim::new(ClaimId::Quota(Kind::Deployment, deployment.key.clone()), Arc::new(pod));
    claim.progress = existing;
    claim.first_replica = deployment.owner.is_some() && existing == 0;
    claim.waits = !claim.first_replica;
    (missing > 0).then_some((claim, missing))
}

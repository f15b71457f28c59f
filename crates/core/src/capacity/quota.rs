//! How many replicas the ResourceQuotas allow.

use std::sync::Arc;

use super::{Limit, cluster::Cluster, count, fit::Fit};
use crate::{
    ledger::Snapshot,
    model::{
        HashMap, Key, Name, Pod, PodInfo, PodSpec, PodUsage, Quantity, Quota, QuotaItem, Shared,
    },
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QuotaRoom {
    pub quota: Key,
    /// As the quota spells it.
    pub item: Name,
    pub hard: Quantity,
    pub used_by_others: Quantity,
    pub cost: Quantity,
    pub count: u32,
}

/// What the ledger's non-terminating Pods use of each item of each quota.
pub struct Usage(HashMap<Key, Vec<i128>>);

impl Usage {
    pub fn new(snapshot: &Snapshot) -> Self {
        let namespaces = snapshot.quotas.iter().map(|q| (&q.key.namespace, HashMap::default()));
        let mut charges: HashMap<&Name, HashMap<&Shared<PodUsage>, i128>> = namespaces.collect();
        for pod in snapshot.pods().filter(|pod| !pod.terminating) {
            if let Some(counts) = charges.get_mut(&pod.key.namespace) {
                *counts.entry(&pod.info.usage).or_default() += 1;
            }
        }
        let usage = |quota: &Arc<Quota>| {
            let covered = || charges[&quota.key.namespace].iter().filter(|(c, _)| quota.covers(c));
            let used = |item: &QuotaItem| covered().map(|(c, pods)| item.cost(c) * pods).sum();
            (quota.key.clone(), quota.items.iter().map(used).collect())
        };
        Self(snapshot.quotas.iter().map(usage).collect())
    }
}

fn covering<'a>(
    cluster: &'a Cluster,
    profile: &'a PodInfo,
) -> impl Iterator<Item = &'a Arc<Quota>> {
    cluster.snapshot.quotas.within(&profile.namespace).filter(|quota| quota.covers(&profile.usage))
}

/// One entry for each item that a replica counts toward, with the use of `own` given back.
pub fn rooms<'a, I>(cluster: &Cluster, profile: &PodInfo, own: impl Fn() -> I) -> Vec<QuotaRoom>
where
    I: Iterator<Item = &'a Arc<Pod>>,
{
    let mut rooms = Vec::new();
    for quota in covering(cluster, profile) {
        for (item, counted) in quota.items.iter().zip(&cluster.usage().0[&quota.key]) {
            let cost = item.cost(&profile.usage);
            if cost <= 0 {
                continue;
            }
            let (mut all, mut lasting) = (0, 0);
            for pod in own().filter(|pod| quota.covers(&pod.info.usage)) {
                let cost = item.cost(&pod.info.usage);
                all += cost;
                lasting += if pod.terminating { 0 } else { cost };
            }
            // The status lags behind Pods, and leaves out those past their grace period.
            let others = (item.used.milli() - all).max(counted - lasting);
            rooms.push(QuotaRoom {
                quota: quota.key.clone(),
                item: item.name.clone(),
                hard: item.hard,
                used_by_others: Quantity::from_milli(others),
                cost: Quantity::from_milli(cost),
                count: count((item.hard.milli() - others) / cost),
            });
        }
    }
    rooms
}

/// What the nodes hold within the quotas, and what limits it. A quota wins a tie.
pub fn cap(rooms: &[QuotaRoom], fit: &Fit) -> (u32, Limit) {
    match rooms.iter().min_by_key(|room| room.count) {
        Some(room) if room.count <= fit.total => (room.count, Limit::Quota(room.quota.clone())),
        _ => (fit.total, fit.limit.clone()),
    }
}

/// A quota on CPU or memory turns away a Pod in which any container leaves it unstated.
pub fn rejection(cluster: &Cluster, profile: &PodInfo, spec: &PodSpec) -> Option<String> {
    let items = covering(cluster, profile).flat_map(|quota| &quota.items);
    let mut measures = items.filter_map(|item| item.measure.as_ref());
    measures.find_map(|(side, resource)| {
        let applies = matches!(&**resource, "cpu" | "memory") && spec.resources.is_empty();
        let mut containers = spec.all_containers().filter(|_| applies);
        let silent = containers.find(|c| c.resources.side(*side).get(resource).is_none())?;
        let (container, noun) = (&silent.name, side.noun());
        Some(format!(
            "a ResourceQuota demands a {resource} {noun}, and container {container} has none"
        ))
    })
}

//! How many replicas the ResourceQuotas allow.

use std::sync::Arc;

use super::limit::Limit;
use crate::{
    ledger::Snapshot,
    model::{HashMap, Key, Name, Pod, PodInfo, PodSpec, PodUsage, Quantity, Quota, Shared},
    scheduling::{Fit, saturating_count},
};

/// How many replicas one item of one quota allows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QuotaFit {
    pub quota: Key,
    /// As the quota spells it.
    pub item: Name,
    pub hard: Quantity,
    pub used_by_others: Quantity,
    pub cost: Quantity,
    pub count: u32,
}

/// What the ledger's non-terminating Pods use of each item of each quota, in thousandths.
pub struct QuotaUsage(HashMap<Key, Vec<i128>>);

impl QuotaUsage {
    pub fn new(snapshot: &Snapshot) -> Self {
        // By namespace, the number of Pods of each size.
        let mut pod_counts = HashMap::<&Name, HashMap<&Shared<PodUsage>, i128>>::default();
        for quota in snapshot.quotas.iter() {
            pod_counts.entry(&quota.key.namespace).or_default();
        }
        for pod in snapshot.pods().filter(|pod| !pod.terminating) {
            if let Some(counts) = pod_counts.get_mut(&pod.key.namespace) {
                *counts.entry(&pod.info.usage).or_default() += 1;
            }
        }
        let mut by_quota = HashMap::default();
        for quota in snapshot.quotas.iter() {
            let mut used = vec![0; quota.items.len()];
            let counts = pod_counts[&quota.key.namespace].iter();
            for (usage, pods) in counts.filter(|(usage, _)| quota.covers(usage)) {
                for (used, item) in used.iter_mut().zip(&quota.items) {
                    *used += item.cost(usage) * pods;
                }
            }
            by_quota.insert(quota.key.clone(), used);
        }
        Self(by_quota)
    }

    /// One entry for each item that the replica counts toward, with the use of `excluded` given back.
    pub fn fits(&self, quota: &Quota, replica: &PodInfo, excluded: &[&Arc<Pod>]) -> Vec<QuotaFit> {
        let mut fits = Vec::new();
        for (item, used_in_ledger) in quota.items.iter().zip(&self.0[&quota.key]) {
            let cost = item.cost(&replica.usage);
            if cost <= 0 {
                continue;
            }
            let mut excluded_use = 0;
            let mut excluded_lasting_use = 0;
            for pod in excluded.iter().filter(|pod| quota.covers(&pod.info.usage)) {
                let pod_cost = item.cost(&pod.info.usage);
                excluded_use += pod_cost;
                if !pod.terminating {
                    excluded_lasting_use += pod_cost;
                }
            }
            // The status lags behind Pods, and leaves out those past their grace period.
            let by_status = item.used.milli() - excluded_use;
            let used_by_others = by_status.max(used_in_ledger - excluded_lasting_use);
            fits.push(QuotaFit {
                quota: quota.key.clone(),
                item: item.name.clone(),
                hard: item.hard,
                used_by_others: Quantity::from_milli(used_by_others),
                cost: Quantity::from_milli(cost),
                count: saturating_count((item.hard.milli() - used_by_others) / cost),
            });
        }
        fits
    }
}

pub fn covering<'a>(
    snapshot: &'a Snapshot,
    pod: &'a PodInfo,
) -> impl Iterator<Item = &'a Arc<Quota>> {
    snapshot.quotas.within(&pod.namespace).filter(|quota| quota.covers(&pod.usage))
}

/// What the nodes hold within the quotas, and what limits it. A quota wins a tie.
pub fn capacity(quotas: &[QuotaFit], fit: &Fit, replica: &PodInfo) -> (u32, Limit) {
    if let Some(tightest) = quotas.iter().min_by_key(|quota| quota.count)
        && tightest.count <= fit.total()
    {
        return (tightest.count, Limit::Quota(tightest.quota.clone()));
    }
    match fit.limiting_resource(replica) {
        Some(resource) => (fit.total(), Limit::Resource(resource.clone())),
        None => (fit.total(), Limit::Placement),
    }
}

/// A quota on CPU or memory turns away a Pod in which any container leaves it unstated.
pub fn rejection(snapshot: &Snapshot, pod: &PodInfo, spec: &PodSpec) -> Option<String> {
    if !spec.resources.is_empty() {
        return None;
    }
    for item in covering(snapshot, pod).flat_map(|quota| &quota.items) {
        let Some((side, resource)) = &item.measure else { continue };
        if !matches!(&**resource, "cpu" | "memory") {
            continue;
        }
        for container in spec.all_containers() {
            if container.resources.side(*side).get(resource).is_none() {
                return Some(format!(
                    "a ResourceQuota demands a {resource} {}, and container {} has none",
                    side.noun(),
                    container.name
                ));
            }
        }
    }
    None
}

//! How many replicas the ResourceQuotas allow.

use std::sync::Arc;

use super::{limit::Limit, plan::Plan};
use crate::{
    ledger::Snapshot,
    model::{HashMap, Key, Name, Pod, PodInfo, PodSpec, PodUsage, Quantity, Quota, Shared, Tier},
    scheduling::saturating_count,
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
    /// The tier that it is scoped to, if it does not cover both.
    pub only: Option<Tier>,
    /// The base replicas in `count` that it does not charge.
    pub exempt: u32,
}

/// A quota, and the replicas of one Function that it covers.
pub struct Covering<'a> {
    quota: &'a Quota,
    only: Option<Tier>,
    base_replicas: u32,
}

/// What some Pods use of each item of each quota, in thousandths.
pub struct QuotaUsage(HashMap<Key, Vec<i128>>);

impl QuotaUsage {
    pub fn new<'a>(snapshot: &'a Snapshot, pods: impl Iterator<Item = &'a Arc<Pod>>) -> Self {
        // By namespace, the number of Pods of each size.
        let mut pod_counts = HashMap::<&Name, HashMap<&Shared<PodUsage>, i128>>::default();
        for quota in snapshot.quotas.iter() {
            pod_counts.entry(&quota.key.namespace).or_default();
        }
        for pod in pods {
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

    /// The count of this fit if these Pods were gone.
    pub fn count_without(&self, snapshot: &Snapshot, fit: &QuotaFit) -> u32 {
        let items = snapshot.quotas.get(&fit.quota).into_iter().flat_map(|quota| &quota.items);
        let mut used = items.zip(&self.0[&fit.quota]);
        let freed = used.find(|(item, _)| item.name == fit.item).map_or(0, |(_, used)| *used);
        let free = fit.hard.milli() - fit.used_by_others.milli() + freed;
        saturating_count(free / fit.cost.milli()).saturating_add(fit.exempt)
    }

    /// One entry for each item that the replica counts toward, with the use of `excluded` given back,
    /// and room kept for the `reserved` Pods, which are still to be created. `being_created` has the
    /// excluded Functions' Pods that the status may count already, each as a sibling and a number.
    pub fn fits(
        &self,
        covering: &Covering,
        replica: &PodInfo,
        excluded: &[&Arc<Pod>],
        being_created: &[(&Pod, u32)],
        reserved: &[&Arc<Pod>],
    ) -> Vec<QuotaFit> {
        let Covering { quota, only, base_replicas } = *covering;
        let exempt = if only == Some(Tier::Surplus) { base_replicas } else { 0 };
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
            for (sibling, count) in being_created {
                if quota.covers(&sibling.info.usage) {
                    excluded_use += item.cost(&sibling.info.usage) * i128::from(*count);
                }
            }
            // The status lags behind Pods, and leaves out those past their grace period.
            let by_status = item.used.milli() - excluded_use;
            let mut used_by_others = by_status.max(used_in_ledger - excluded_lasting_use);
            for pod in reserved.iter().filter(|pod| quota.covers(&pod.info.usage)) {
                used_by_others += item.cost(&pod.info.usage);
            }
            let charged = saturating_count((item.hard.milli() - used_by_others) / cost);
            if only == Some(Tier::Base) && charged >= base_replicas {
                continue;
            }
            fits.push(QuotaFit {
                quota: quota.key.clone(),
                item: item.name.clone(),
                hard: item.hard,
                used_by_others: Quantity::from_milli(used_by_others),
                cost: Quantity::from_milli(cost),
                count: saturating_count(u64::from(charged) + u64::from(exempt)),
                only,
                exempt,
            });
        }
        fits
    }
}

pub fn covering<'a>(
    snapshot: &'a Snapshot,
    plan: &Plan,
    replica: &'a PodInfo,
) -> Vec<Covering<'a>> {
    let covers = |quota: &Quota, tier| match &plan.tiers {
        Some(tiers) => {
            let priority_class = tiers.class(tier).name.clone();
            quota.covers(&PodUsage { priority_class, ..PodUsage::clone(&replica.usage) })
        }
        None => quota.covers(&replica.usage),
    };
    let mut covering = Vec::new();
    for quota in snapshot.quotas.within(&replica.namespace) {
        let only = match (covers(quota, Tier::Base), covers(quota, Tier::Surplus)) {
            (true, true) => None,
            (true, false) => Some(Tier::Base),
            (false, true) => Some(Tier::Surplus),
            (false, false) => continue,
        };
        covering.push(Covering { quota, only, base_replicas: plan.function.floor() });
    }
    covering
}

/// What the nodes hold within the quotas, and what limits it. A quota wins a tie.
pub fn capacity(
    quotas: &[QuotaFit],
    on_nodes: u32,
    limiting_resource: Option<&Name>,
) -> (u32, Limit) {
    if let Some(tightest) = quotas.iter().min_by_key(|quota| quota.count)
        && tightest.count <= on_nodes
    {
        return (tightest.count, Limit::Quota(tightest.quota.clone()));
    }
    match limiting_resource {
        Some(resource) => (on_nodes, Limit::Resource(resource.clone())),
        None => (on_nodes, Limit::Placement),
    }
}

/// A quota on CPU or memory turns away a Pod in which any container leaves it unstated.
pub fn rejection(
    snapshot: &Snapshot,
    plan: &Plan,
    pod: &PodInfo,
    spec: &PodSpec,
) -> Option<String> {
    if !spec.resources.is_empty() {
        return None;
    }
    let mut quotas = covering(snapshot, plan, pod);
    quotas.retain(|covering| covering.only != Some(Tier::Surplus));
    for item in quotas.iter().flat_map(|covering| &covering.quota.items) {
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

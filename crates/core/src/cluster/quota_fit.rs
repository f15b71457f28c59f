//! How many replicas the ResourceQuotas allow.

use std::sync::Arc;

use super::{model::Cluster, quotas::Quotas, resized, storage_quota};
use crate::{
    fission::Owner,
    ledger::Snapshot,
    model::{Key, Name, Pod, PodInfo, PodUsage, Quantity, Quota, Tier},
    plan::{Limit, Plan},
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

impl QuotaFit {
    /// The count if others used so much less.
    pub(super) fn count_with(&self, freed: i128) -> u32 {
        let free = self.hard.milli() - self.used_by_others.milli() + freed;
        saturating_count(free / self.cost.milli()).saturating_add(self.exempt)
    }
}

/// A quota, and the replicas of one Function that it covers.
pub struct Covering<'a> {
    pub quota: &'a Quota,
    pub only: Option<Tier>,
}

impl Cluster {
    /// One for each item that the replica counts toward, with the use of `excluded` given back.
    pub fn quota_fits<'a>(
        &self,
        plan: &Plan,
        replica: &PodInfo,
        excluded: impl Iterator<Item = &'a Arc<Pod>>,
    ) -> Vec<QuotaFit> {
        let covering = covering(&self.snapshot, plan, replica);
        if covering.is_empty() && replica.placement.volumes.is_empty() {
            return Vec::new();
        }
        let excluded: Vec<_> =
            excluded.map(|pod| resized::as_given_back(pod, plan, replica)).collect();
        let excluded: Vec<&Arc<Pod>> = excluded.iter().map(AsRef::as_ref).collect();
        let quotas = self.quotas_of_others(plan, &excluded);

        let floor = plan.function.floor();
        let mut fits = Vec::new();
        for budget in quotas.budgets(&replica.namespace) {
            let Some(Covering { only, .. }) =
                covering.iter().find(|each| each.quota.key == budget.quota.key)
            else {
                continue;
            };
            let item = budget.item();
            let cost = item.cost(&replica.usage);
            if cost <= 0 {
                continue;
            }
            let charged = saturating_count((item.hard.milli() - budget.used()) / cost);
            if *only == Some(Tier::Base) && charged >= floor {
                continue;
            }
            let exempt = if *only == Some(Tier::Surplus) { floor } else { 0 };
            fits.push(QuotaFit {
                quota: budget.quota.key.clone(),
                item: item.name.clone(),
                hard: item.hard,
                used_by_others: Quantity::from_milli(budget.used()),
                cost: Quantity::from_milli(cost),
                count: saturating_count(u64::from(charged) + u64::from(exempt)),
                only: *only,
                exempt,
            });
        }
        fits.extend(storage_quota::fits(&self.snapshot, replica, &excluded));
        fits
    }

    /// Those of the Function's namespace, without `excluded` and with room kept for others' claims.
    fn quotas_of_others(&self, plan: &Plan, excluded: &[&Arc<Pod>]) -> Quotas {
        let namespace = &plan.owner.namespace;
        let mut quotas = self.quotas.within(namespace);
        for pods in excluded.chunk_by(|a, b| a.owner == b.owner) {
            for pod in pods {
                quotas.refund(pod);
            }
            if let Some((like, count)) = self.being_created(pods) {
                quotas.refund_unseen(like, count);
            }
        }
        let reserved = self.reserved.get(namespace).into_iter().flatten();
        reserved.filter(|pod| !plan.owner.owns(pod)).for_each(|pod| quotas.charge(pod));
        quotas
    }

    /// The newest of one Function's Pods, and how many more its Deployment is creating. Admission
    /// charges a quota before a Pod exists, and the status counts one for a moment after it is gone.
    /// Neither must pass for another's use.
    fn being_created<'a>(&self, pods: &[&'a Arc<Pod>]) -> Option<(&'a Pod, u32)> {
        let newest = pods.iter().max_by_key(|pod| pod.created)?;
        let owner = Owner { namespace: newest.key.namespace.clone(), uid: newest.owner.clone()? };
        let deployment = self.plans.managed_plan(&owner)?.deployment.as_ref()?;
        // This item counts finished Pods too, which only the status knows.
        let mut budgets = self.quotas.budgets(&owner.namespace);
        if deployment.exceeded_quota && budgets.any(|budget| budget.item().name == "count/pods") {
            return None;
        }
        let existing = saturating_count(pods.iter().filter(|pod| !pod.terminating).count());
        Some((newest, deployment.replicas.saturating_sub(existing)))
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
        covering.push(Covering { quota, only });
    }
    covering
}

/// What the nodes hold within the quotas, and what limits it. A quota wins a tie.
pub fn within_quotas(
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

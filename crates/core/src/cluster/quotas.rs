//! What the ResourceQuotas have left, and whether they admit a Pod.

use std::sync::Arc;

use super::quota_fit::QuotaFit;
use crate::{
    ledger::Snapshot,
    model::{HashMap, Key, Name, Pod, PodInfo, PodSpec, PodUsage, Quota, QuotaItem},
    scheduling::saturating_count,
};

/// By namespace.
#[derive(Clone, Default)]
pub struct Quotas(HashMap<Name, Vec<Budget>>);

/// One item of one quota, in thousandths.
#[derive(Clone)]
pub struct Budget {
    pub quota: Arc<Quota>,
    position: usize,
    /// By the status, which admission goes by. It lags behind Pods that end.
    by_status: i128,
    /// By the Pods that are not terminating. The status can lag behind those too.
    by_pods: i128,
    by_terminating: i128,
}

impl Budget {
    pub fn item(&self) -> &QuotaItem {
        &self.quota.items[self.position]
    }

    pub fn cost(&self, usage: &PodUsage) -> i128 {
        if self.quota.covers(usage) { self.item().cost(usage) } else { 0 }
    }

    pub fn used(&self) -> i128 {
        self.by_status.max(self.by_pods)
    }

    fn free(&self) -> i128 {
        self.item().hard.milli() - self.used()
    }

    fn add(&mut self, usage: &PodUsage, terminating: bool, count: i128) {
        let cost = self.cost(usage) * count;
        self.by_status += cost;
        if terminating {
            self.by_terminating += cost;
        } else {
            self.by_pods += cost;
        }
    }
}

impl Quotas {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut quotas = Self::default();
        for quota in snapshot.quotas.iter() {
            let budgets = (0..quota.items.len()).map(|position| Budget {
                quota: quota.clone(),
                position,
                by_status: 0,
                by_pods: 0,
                by_terminating: 0,
            });
            quotas.0.entry(quota.key.namespace.clone()).or_default().extend(budgets);
        }
        if quotas.0.is_empty() {
            return quotas;
        }
        // Pods come in few sizes, and a namespace can have many quotas.
        let mut alike = HashMap::<_, i128>::default();
        for pod in snapshot.pods().filter(|pod| quotas.0.contains_key(&pod.key.namespace)) {
            *alike.entry((&pod.key.namespace, &pod.info.usage, pod.terminating)).or_default() += 1;
        }
        for ((namespace, usage, terminating), count) in alike {
            quotas.budgets_mut(namespace).for_each(|budget| budget.add(usage, terminating, count));
        }
        for budget in quotas.0.values_mut().flatten() {
            budget.by_status = budget.item().used.milli();
        }
        quotas
    }

    /// A copy of one namespace's.
    pub fn within(&self, namespace: &Name) -> Self {
        Self(HashMap::from_iter([(namespace.clone(), self.budgets(namespace).cloned().collect())]))
    }

    /// Goes on to when the terminating Pods are gone, and the status has caught up.
    pub fn settle(&mut self) {
        for budget in self.0.values_mut().flatten() {
            // This item alone counts finished Pods, which only the status knows.
            budget.by_status = if budget.item().name == "count/pods" {
                budget.by_status - budget.by_terminating
            } else {
                budget.by_pods
            };
            budget.by_terminating = 0;
        }
    }

    pub fn charge(&mut self, pod: &Pod) {
        self.add(pod, 1);
    }

    pub fn refund(&mut self, pod: &Pod) {
        self.add(pod, -1);
    }

    /// For Pods like this that admission has charged, and the ledger has yet to see.
    pub(super) fn refund_unseen(&mut self, like: &Pod, count: u32) {
        for budget in self.budgets_mut(&like.key.namespace) {
            budget.by_status -= budget.cost(&like.info.usage) * i128::from(count);
        }
    }

    /// How many more such Pods they admit.
    pub fn room_for(&self, pod: &PodInfo) -> u32 {
        let counts = self.costs(pod).map(|(budget, cost)| saturating_count(budget.free() / cost));
        counts.min().unwrap_or(u32::MAX)
    }

    /// For each item that the Pod counts toward.
    pub fn shortage(&self, pod: &PodInfo) -> Vec<i128> {
        self.costs(pod).map(|(budget, cost)| cost - budget.free()).collect()
    }

    /// In the order of the Pod's shortage.
    pub fn frees(&self, pod: &PodInfo, victim: &PodInfo) -> Vec<i128> {
        let is_neighbour = victim.namespace == pod.namespace;
        let frees =
            |(budget, _): (&Budget, _)| if is_neighbour { budget.cost(&victim.usage) } else { 0 };
        self.costs(pod).map(frees).collect()
    }

    /// Whether one on the Pod has been lowered below its use.
    pub fn are_overdrawn(&self, pod: &PodInfo) -> bool {
        self.costs(pod).any(|(budget, _)| budget.free() < 0)
    }

    /// 0 unless Pods count toward the fit's item.
    pub(super) fn used(&self, fit: &QuotaFit) -> i128 {
        let is_of_fit =
            |budget: &&Budget| budget.quota.key == fit.quota && budget.item().name == fit.item;
        self.budgets(&fit.quota.namespace).find(is_of_fit).map_or(0, Budget::used)
    }

    pub fn budgets(&self, namespace: &Name) -> impl Iterator<Item = &Budget> + use<'_> {
        self.0.get(namespace).into_iter().flatten()
    }

    fn budgets_mut(&mut self, namespace: &Name) -> impl Iterator<Item = &mut Budget> + use<'_> {
        self.0.get_mut(namespace).into_iter().flatten()
    }

    fn add(&mut self, pod: &Pod, count: i128) {
        for budget in self.budgets_mut(&pod.key.namespace) {
            budget.add(&pod.info.usage, pod.terminating, count);
        }
    }

    fn costs(&self, pod: &PodInfo) -> impl Iterator<Item = (&Budget, i128)> {
        let costs = self.budgets(&pod.namespace).map(|budget| (budget, budget.cost(&pod.usage)));
        costs.filter(|(_, cost)| *cost > 0)
    }
}

/// A quota on CPU or memory turns away a Pod in which any container leaves it unstated. Returns that
/// quota, and the rest of a sentence about it.
pub fn unstated_request<'a>(
    quotas: impl Iterator<Item = &'a Quota>,
    spec: &PodSpec,
) -> Option<(&'a Key, String)> {
    if !spec.resources.is_empty() {
        return None;
    }
    for quota in quotas {
        let measures = quota.items.iter().filter_map(|item| item.measure.as_ref());
        for (side, resource) in
            measures.filter(|(_, resource)| matches!(&**resource, "cpu" | "memory"))
        {
            let mut containers = spec.all_containers();
            if let Some(container) =
                containers.find(|each| each.resources.side(*side).get(resource).is_none())
            {
                let (noun, name) = (side.noun(), &container.name);
                return Some((
                    &quota.key,
                    format!("demands a {resource} {noun}, and container {name} has none"),
                ));
            }
        }
    }
    None
}

//! What the quotas have left for Pods that are still to be created.

use crate::{
    ledger::Snapshot,
    model::{HashMap, Name, Pod, Quota, QuotaItem},
};

/// One item of one quota.
struct Budget<'a> {
    quota: &'a Quota,
    item: &'a QuotaItem,
    free: i128,
}

impl Budget<'_> {
    fn cost(&self, pod: &Pod) -> i128 {
        if self.quota.covers(&pod.info.usage) { self.item.cost(&pod.info.usage) } else { 0 }
    }
}

/// By namespace.
#[derive(Default)]
pub struct QuotaRoom<'a>(HashMap<&'a Name, Vec<Budget<'a>>>);

impl<'a> QuotaRoom<'a> {
    /// It counts Pods itself. The quota's status lags behind them, and a victim that it still
    /// counted would be asked for twice.
    pub fn new(snapshot: &'a Snapshot, will_end: impl Fn(&Pod) -> bool) -> Self {
        let mut room = Self::default();
        for quota in snapshot.quotas.iter() {
            let budgets =
                quota.items.iter().map(|item| Budget { quota, item, free: item.hard.milli() });
            room.0.entry(&quota.key.namespace).or_default().extend(budgets);
        }
        if room.0.is_empty() {
            return room;
        }
        snapshot.pods().for_each(|pod| room.charge(pod));
        // The ledger has no finished Pods, which this item alone counts.
        for budget in room.0.values_mut().flatten().filter(|each| each.item.name == "count/pods") {
            budget.free = budget.free.min(budget.item.hard.milli() - budget.item.used.milli());
        }
        snapshot.pods().filter(|pod| will_end(pod)).for_each(|pod| room.refund(pod));
        room
    }

    pub fn charge(&mut self, pod: &Pod) {
        for budget in self.0.get_mut(&pod.key.namespace).into_iter().flatten() {
            budget.free -= budget.cost(pod);
        }
    }

    pub fn refund(&mut self, pod: &Pod) {
        for budget in self.0.get_mut(&pod.key.namespace).into_iter().flatten() {
            budget.free += budget.cost(pod);
        }
    }

    /// For each item that the Pod counts toward.
    pub fn shortage(&self, pod: &Pod) -> Vec<i128> {
        self.budgets_of(pod).map(|budget| budget.cost(pod) - budget.free).collect()
    }

    pub fn admits(&self, pod: &Pod, count: u32) -> bool {
        self.budgets_of(pod).all(|budget| budget.cost(pod) * i128::from(count) <= budget.free)
    }

    /// In the order of the Pod's shortage.
    pub fn frees(&self, pod: &Pod, victim: &Pod) -> Vec<i128> {
        let is_neighbour = victim.key.namespace == pod.key.namespace;
        self.budgets_of(pod)
            .map(|budget| if is_neighbour { budget.cost(victim) } else { 0 })
            .collect()
    }

    fn budgets_of(&self, pod: &Pod) -> impl Iterator<Item = &Budget<'a>> {
        let budgets = self.0.get(&pod.key.namespace).into_iter().flatten();
        budgets.filter(|budget| budget.cost(pod) > 0)
    }
}

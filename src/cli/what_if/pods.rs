//! What the API server and the scheduler would do with the Pods of a what-if.

use autofission_core::{
    capacity::Evaluator,
    ledger::Snapshot,
    model::{Placement, Pod, PodInfo, Shared},
};

/// The Pod as it waits for a node. The room that it would preempt shows as a cut.
pub fn waiting(pod: &Pod, current: &Evaluator) -> Pod {
    let mut waiting = pod.unplaced();
    // A rule that is not modelled keeps a Pod from being a claim, but not from preempting.
    if pod.preempts && !pod.info.placement.unmodelled.is_empty() && outranks_a_replica(pod, current)
    {
        let placement = Placement { unmodelled: Vec::new(), ..(*pod.info.placement).clone() };
        let info = PodInfo { placement: Shared::new(placement), ..PodInfo::clone(&pod.info) };
        waiting.info = Shared::new(info);
    }
    waiting
}

fn outranks_a_replica(pod: &Pod, current: &Evaluator) -> bool {
    let mut replicas = current.plans.all.iter().flat_map(|plan| current.pods(plan));
    replicas.any(|replica| replica.is_running() && replica.info.priority < pod.info.priority)
}

/// How many more Pods like this one the quotas of its namespace admit.
pub fn admitted_by_quotas(snapshot: &Snapshot, pod: &Pod) -> u32 {
    let namespace = &pod.key.namespace;
    let mut admitted = u32::MAX;
    for quota in snapshot.quotas.within(namespace).filter(|quota| quota.covers(&pod.info.usage)) {
        let is_charged =
            |other: &Pod| other.key.namespace == *namespace && quota.covers(&other.info.usage);
        let charged: Vec<_> = snapshot.pods().filter(|other| is_charged(other)).collect();
        for item in &quota.items {
            let cost = item.cost(&pod.info.usage);
            if cost <= 0 {
                continue;
            }
            let used: i128 = charged.iter().map(|other| item.cost(&other.info.usage)).sum();
            let count = (item.hard.milli() - used).max(0) / cost;
            admitted = admitted.min(u32::try_from(count).unwrap_or(u32::MAX));
        }
    }
    admitted
}

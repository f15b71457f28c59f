//! Scales a workload and replaces its Pods, as far as its controller would get.

use std::{cmp::Reverse, sync::Arc};

use super::{
    draft::Draft,
    workload::{Strategy, WorkloadKind},
};
use autofission_core::{
    cluster::Cluster,
    model::{HashMap, HashSet, Key, Pod},
    plan::Plans,
    scheduling::BoundPod,
};

pub struct Rollout {
    pub replicas: usize,
    pub strategy: Strategy,
    /// The Pods that the new template would make again.
    pub up_to_date: Vec<Arc<Pod>>,
    pub outdated: Vec<Arc<Pod>>,
    /// It has the workload's key.
    pub new_pod: Pod,
}

pub struct Outcome {
    /// The Pods that a quota keeps it from creating.
    pub refused: usize,
    /// The outdated Pods that stay, because the new ones cannot start.
    pub left_behind: usize,
}

impl Rollout {
    /// The replicas of the Functions that `plans` manage give way.
    pub fn run(mut self, draft: &mut Draft, kind: WorkloadKind, plans: &Arc<Plans>) -> Outcome {
        sort_by_deletion_order(&mut self.up_to_date, kind);
        sort_by_deletion_order(&mut self.outdated, kind);
        for pod in self.up_to_date.split_off(self.replicas.min(self.up_to_date.len())) {
            draft.delete(&pod.key);
        }
        let (most_pods, least_available) = self.limits();
        let missing = self.replicas - self.up_to_date.len();
        let room =
            if self.outdated.is_empty() { 0 } else { self.room(&draft.cluster(plans), missing) };
        // An up-to-date Pod that waits is counted too: it is no reason to keep an outdated one.
        let mut available = self.up_to_date.len() + self.outdated.len();
        let mut created = 0;
        let mut number = 0;
        loop {
            let total = self.up_to_date.len() + created + self.outdated.len();
            if created < missing && total < most_pods && draft.quotas_admit(&self.new_pod) {
                let key = self.next_key(draft, &mut number);
                draft.create(Pod { key, ..self.new_pod.clone() });
                created += 1;
                available += usize::from(created <= room);
            } else if let Some(pod) =
                self.outdated.pop_if(|pod| available > least_available || pod.node.is_none())
            {
                draft.delete(&pod.key);
                available -= 1;
            } else {
                break;
            }
        }
        let is_refused = !draft.quotas_admit(&self.new_pod);
        let refused = if is_refused { missing - created } else { 0 };
        Outcome { refused, left_behind: self.outdated.len() }
    }

    /// The most Pods that may exist, and the fewest that must be available.
    fn limits(&self) -> (usize, usize) {
        let Strategy::Rolling { surge, unavailable } = self.strategy else {
            return (self.replicas, 0);
        };
        let surge = surge.hundredths(self.replicas).div_ceil(100);
        let unavailable =
            (unavailable.hundredths(self.replicas) / 100).max(usize::from(surge == 0));
        (self.replicas + surge, self.replicas.saturating_sub(unavailable))
    }

    /// The most new Pods that nodes hold, once replicas and the outdated Pods have given way.
    fn room(&self, cluster: &Cluster, wanted: usize) -> usize {
        if self.new_pod.is_gated() {
            return 0;
        }
        let outdated: HashSet<_> = self.outdated.iter().map(|pod| &pod.key).collect();
        let mut trial = cluster.trial();
        for (node_index, entry) in cluster.snapshot.nodes.iter().enumerate() {
            for pod in entry.pods.iter() {
                if cluster.plans.managed.owns(pod) || outdated.contains(&pod.key) {
                    trial.remove(&BoundPod { node_index, pod: Arc::clone(pod) });
                }
            }
        }
        trial.room_for(&self.new_pod.info, None, wanted).len()
    }

    fn next_key(&self, draft: &Draft, number: &mut usize) -> Key {
        let Key { namespace, name } = &self.new_pod.key;
        loop {
            let key = Key::new(namespace, &format!("{name}/{number}"));
            *number += 1;
            if draft.pod(&key).is_none() {
                return key;
            }
        }
    }
}

/// The Pod that its controller would delete first comes last.
fn sort_by_deletion_order(pods: &mut [Arc<Pod>], kind: WorkloadKind) {
    if kind == WorkloadKind::StatefulSet {
        // By ordinal, since the names are alike up to that.
        pods.sort_by_key(|pod| (pod.key.name.len(), pod.key.clone()));
        return;
    }
    let mut siblings = HashMap::<_, usize>::default();
    for pod in pods.iter() {
        *siblings.entry(pod.node.clone()).or_default() += 1;
    }
    pods.sort_by_key(|pod| {
        let cost = Reverse(pod.deletion_cost);
        (pod.node.is_none(), cost, siblings[&pod.node], pod.created, pod.key.clone())
    });
}

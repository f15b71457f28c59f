//! What waits in a cluster, and whether surplus room could serve it.

use super::{
    admission,
    cluster::Cluster,
    oracle::{self, Surplus},
};

/// A Pod that has no node, or by its workload a ReplicaSet whose Pod a quota refuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Waiter {
    Pod(u32),
    Refused(usize),
}

/// Each with whether surplus room could serve it.
pub fn waiters(cluster: &Cluster) -> Vec<(Waiter, bool)> {
    let pods = oracle::lasting_pods(cluster);
    let mut waiters = Vec::new();
    for pod in pods.iter().filter(|pod| pod.node.is_none()) {
        if oracle::is_claimant(cluster, pod) {
            let surplus = Surplus::for_claimant(cluster, &pods, pod);
            waiters.push((Waiter::Pod(pod.id), surplus.could_place(pod)));
        }
    }
    for (index, workload) in cluster.workloads.iter().enumerate() {
        let revision = workload.revision();
        if workload.replica_sets[revision].refusal.is_none() {
            continue;
        }
        let pod = admission::next_pod(cluster, index, revision);
        if oracle::is_claimant(cluster, &pod) {
            let surplus = Surplus::for_claimant(cluster, &pods, &pod);
            waiters.push((Waiter::Refused(index), surplus.fewest_to_admit(&pod).is_some()));
        }
    }
    waiters
}

/// Each workload in a rollout, with whether its next Pod would start in place of its own surplus.
pub fn rollouts(cluster: &Cluster) -> Vec<(usize, bool)> {
    let mut rollouts = Vec::new();
    for (index, workload) in cluster.workloads.iter().enumerate() {
        if !workload.is_rolling_out() {
            continue;
        }
        let mut pods = cluster.pods.clone();
        pods.retain(|pod| pod.workload != index || pod.node.is_some());
        let own = Surplus::above(cluster, &pods, |other| if other == index { 0 } else { u32::MAX });
        let pod = admission::next_pod(cluster, index, workload.revision());
        rollouts.push((index, own.could_admit_and_place(&pod)));
    }
    rollouts
}

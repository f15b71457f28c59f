//! The ReplicaSet controller.

use std::cmp::Reverse;

use crate::testing::cluster_model::{
    admission,
    cluster::{Cluster, Pod, Refusal, count},
};

/// The longest pause of a controller's work queue.
pub const MAX_BACKOFF: u64 = 1000;

/// Returns the running Pods that it has ended.
pub fn sync(cluster: &mut Cluster) -> Vec<Pod> {
    let mut ended = Vec::new();
    for workload in 0..cluster.workloads.len() {
        for revision in 0..cluster.workloads[workload].replica_sets.len() {
            let wanted = cluster.workloads[workload].replica_sets[revision].replicas;
            let live = count(cluster.pods_of(workload, revision));
            if live < wanted {
                create(cluster, workload, revision, wanted - live);
                continue;
            }
            set_refusal(cluster, workload, revision, None);
            for _ in wanted..live {
                let pods = cluster.pods_of(workload, revision).copied();
                let pod = pods.min_by_key(deletion_order).unwrap();
                cluster.delete(&pod, "scaled down");
                if pod.node.is_some() {
                    ended.push(pod);
                }
            }
        }
    }
    ended
}

/// When a ReplicaSet that a quota has refused tries again.
pub fn next_retry(cluster: &Cluster) -> Option<u64> {
    let replica_sets = cluster.workloads.iter().flat_map(|workload| &workload.replica_sets);
    replica_sets.filter_map(|replica_set| Some(replica_set.refusal?.retry)).min()
}

fn deletion_order(pod: &Pod) -> (bool, bool, i32, Reverse<u32>) {
    (pod.node.is_some(), !pod.unready, pod.deletion_cost, Reverse(pod.id))
}

/// Room in a quota wakes no ReplicaSet: it retries after a pause that doubles.
fn create(cluster: &mut Cluster, workload: usize, revision: usize, missing: u32) {
    let seen = |cluster: &Cluster| {
        let pods = cluster.pods.iter();
        let own = pods.filter(|pod| pod.workload == workload && pod.revision == revision);
        (cluster.workloads[workload].replica_sets[revision].replicas, own.count())
    };
    let now = cluster.now;
    let earlier = cluster.workloads[workload].replica_sets[revision].refusal;
    if earlier.is_some_and(|refusal| now < refusal.retry && refusal.seen == seen(cluster)) {
        return;
    }
    for _ in 0..missing {
        let pod = admission::next_pod(cluster, workload, revision);
        if !admission::quota_admits(cluster, &pod) {
            let since = earlier.map_or(now, |refusal| refusal.since);
            let retry = now + (now - since).clamp(1, MAX_BACKOFF);
            let refusal = Refusal { since, retry, seen: seen(cluster) };
            set_refusal(cluster, workload, revision, Some(refusal));
            return;
        }
        cluster.pods_created += 1;
        cluster.pods.push(pod);
        let name = cluster.pod_name(&pod);
        cluster.changed(format_args!("{name} is created: revision {revision}, {:?}", pod.tier));
    }
    set_refusal(cluster, workload, revision, None);
}

fn set_refusal(cluster: &mut Cluster, workload: usize, revision: usize, refusal: Option<Refusal>) {
    let owner = &mut cluster.workloads[workload];
    let earlier = std::mem::replace(&mut owner.replica_sets[revision].refusal, refusal);
    if earlier.is_some() != refusal.is_some() {
        let name = owner.template.name.clone();
        cluster.changed(format_args!("ReplicaFailure of {name} is {}", refusal.is_some()));
    }
}

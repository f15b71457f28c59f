//! What a new Pod passes: the Pod webhook, then the ResourceQuota.

use super::cluster::{BASE, Cluster, Pod, RUNTIME, SURPLUS, count};
use crate::model::Tier;

const BASE_DELETION_COST: i32 = 1_000_000_000;

/// A ReplicaSet's next Pod, as the webhook leaves it.
pub fn next_pod(cluster: &Cluster, workload: usize, revision: usize) -> Pod {
    let owner = &cluster.workloads[workload];
    let mut pod = Pod {
        id: cluster.pods_created,
        workload,
        revision,
        size: owner.template.size,
        class: owner.class,
        tier: None,
        created: cluster.now,
        deletion_cost: 0,
        node: None,
        nominated: None,
        unschedulable: false,
        preempted: false,
        unready: false,
        gone_at: None,
    };
    if !cluster.tiers || cluster.webhook_is_down {
        return pod;
    }
    if pod.class == RUNTIME {
        pod.class = BASE;
    }
    if let Some(floor) = owner.managed_floor() {
        let siblings = cluster.pods_of(workload, revision);
        if count(siblings.filter(|sibling| sibling.tier != Some(Tier::Surplus))) < floor {
            pod.tier = Some(Tier::Base);
            pod.deletion_cost = BASE_DELETION_COST;
        } else {
            pod.tier = Some(Tier::Surplus);
            pod.class = SURPLUS;
        }
    }
    pod
}

/// Terminating Pods count against a quota until their grace is over.
pub fn quota_admits(cluster: &Cluster, pod: &Pod) -> bool {
    fits_quota(cluster, pod, cluster.pods.iter())
}

/// Beside these Pods, once those of them that terminate are gone.
pub fn quota_will_admit(cluster: &Cluster, pod: &Pod, others: &[Pod]) -> bool {
    fits_quota(cluster, pod, others.iter().filter(|other| other.is_live()))
}

fn fits_quota<'a>(cluster: &Cluster, pod: &Pod, existing: impl Iterator<Item = &'a Pod>) -> bool {
    let Some(quota) = cluster.quota_of(pod.workload) else { return true };
    cluster.quota_use(quota, existing) + quota.cost(pod.size) <= quota.hard
}

//! The Deployment controller, with Fission's 20% of surge and of unavailability.

use std::cmp::Reverse;

use crate::testing::cluster_model::cluster::{Cluster, Workload, count};

/// Takes one step for each Deployment.
pub fn sync(cluster: &mut Cluster) {
    for index in 0..cluster.workloads.len() {
        let workload = &cluster.workloads[index];
        let is_scaled = workload.sized_for != workload.replicas;
        let is_complete = !workload.is_rolling_out()
            && workload.replica_sets[workload.revision()].replicas == workload.replicas;
        if !is_scaled && is_complete {
            continue;
        }
        let before: Vec<u32> = workload.replica_sets.iter().map(|set| set.replicas).collect();
        let mut sizes = before.clone();
        if is_scaled {
            scale(workload, &mut sizes);
        } else {
            let available =
                |revision| count(cluster.pods_of(index, revision).filter(|pod| pod.is_running()));
            let available: Vec<u32> = (0..sizes.len()).map(available).collect();
            roll(workload.replicas, &mut sizes, &available);
        }

        let workload = &mut cluster.workloads[index];
        workload.sized_for = workload.replicas;
        for (replica_set, size) in workload.replica_sets.iter_mut().zip(&sizes) {
            replica_set.replicas = *size;
        }
        if is_scaled || sizes != before {
            let name = workload.template.name.clone();
            cluster.changed(format_args!("the ReplicaSets of {name} are {sizes:?}"));
        }
    }
}

fn with_surge(replicas: u32) -> u32 {
    replicas + replicas.div_ceil(5)
}

/// During a rollout, a change of `replicas` is spread over the ReplicaSets by their size.
fn scale(workload: &Workload, sizes: &mut [u32]) {
    let mut active: Vec<usize> = (0..sizes.len()).filter(|index| sizes[*index] > 0).collect();
    if active.len() <= 1 {
        sizes[active.pop().unwrap_or(workload.revision())] = workload.replicas;
        return;
    }
    let allowed = i64::from(with_surge(workload.replicas));
    let allowed_before = i64::from(with_surge(workload.sized_for));
    let mut left = allowed - i64::from(sizes.iter().sum::<u32>());
    if left > 0 {
        active.reverse();
    }
    active.sort_by_key(|index| Reverse(sizes[*index]));
    let grows = left > 0;
    let mut scaled: Vec<i64> = sizes.iter().copied().map(i64::from).collect();
    for &index in &active {
        if left == 0 {
            break;
        }
        let rounded = (2 * scaled[index] * allowed + allowed_before) / (2 * allowed_before);
        let step = rounded - scaled[index];
        let step = if grows { step.min(left) } else { step.max(left) };
        scaled[index] += step;
        left -= step;
    }
    scaled[active[0]] += left;
    for (size, scaled) in sizes.iter_mut().zip(scaled) {
        *size = scaled.try_into().unwrap_or(0);
    }
}

/// Grows the new ReplicaSet if the surge allows it, or else shrinks the old ones.
fn roll(replicas: u32, sizes: &mut [u32], available: &[u32]) {
    let new = sizes.len() - 1;
    let total: u32 = sizes.iter().sum();
    let grown = (sizes[new] + with_surge(replicas).saturating_sub(total)).min(replicas);
    if grown != sizes[new] {
        sizes[new] = grown;
        return;
    }

    let min_available = replicas - replicas / 5;
    let new_unavailable = sizes[new].saturating_sub(available[new]);
    let mut removable = total.saturating_sub(min_available + new_unavailable);
    if removable == 0 {
        return;
    }
    for old in 0..new {
        let unhealthy = sizes[old].saturating_sub(available[old]).min(removable);
        sizes[old] -= unhealthy;
        removable -= unhealthy;
    }
    let mut spare = available.iter().sum::<u32>().saturating_sub(min_available);
    for size in &mut sizes[..new] {
        let removed = spare.min(*size);
        *size -= removed;
        spare -= removed;
    }
}

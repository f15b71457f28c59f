//! The properties of what waits: whatever surplus room could serve is served, and soon.

use std::collections::{BTreeMap, BTreeSet};

use super::outcome::{Outcome, Property};
use crate::testing::{
    cluster_model::{
        admission,
        cluster::{Cluster, NodeState, Pod},
        filters,
        oracle::Surplus,
        waiters::{Waiter, rollouts, waiters},
    },
    scenario::Size,
};

/// The yield wait, the HPA's period and the longest grace, three times over: others may take the
/// room that a cut has freed.
const MAX_WAIT: u64 = 150;

#[derive(Default)]
pub struct Waiting {
    /// Since when surplus room could have served each.
    servable_since: BTreeMap<Waiter, u64>,
    hopeless: BTreeSet<Waiter>,
}

impl Waiting {
    /// After each change.
    pub fn observe(&mut self, cluster: &Cluster, outcome: &mut Outcome) {
        let mut earlier = std::mem::take(&mut self.servable_since);
        for (waiter, is_servable) in waiters(cluster) {
            if is_servable {
                self.servable_since.insert(waiter, earlier.remove(&waiter).unwrap_or(cluster.now));
            } else if self.hopeless.insert(waiter) {
                outcome.add("waiters that nothing could serve", 1);
            }
        }
        for (waiter, since) in earlier {
            let waited = cluster.now - since;
            // A ReplicaSet's own pause can be far longer. `check_at_rest` waits that out.
            if matches!(waiter, Waiter::Pod(_)) && waited > MAX_WAIT {
                let how = format!("{waiter:?} could have been served for {waited} s");
                outcome.violate(Property::ClaimsAreServed, how);
            }
        }
    }

    pub fn check_at_rest(&self, cluster: &Cluster, outcome: &mut Outcome) {
        if let Some((waiter, since)) = self.servable_since.first_key_value() {
            let how = format!("{waiter:?} could have been served since {since}");
            outcome.violate(Property::ClaimsAreServed, how);
        }
        for (workload, is_servable) in rollouts(cluster) {
            if is_servable {
                outcome.violate(Property::RolloutsComplete, format!("that of f{workload} hangs"));
            }
            outcome.add("rollouts that nothing could serve", 1);
        }
        if cluster.fair_sharing {
            check_shares(cluster, outcome);
        }
    }
}

/// No Function goes short while it could have the room of replicas whose Function has far more.
fn check_shares(cluster: &Cluster, outcome: &mut Outcome) {
    let managed: Vec<_> = (0..cluster.workloads.len())
        .filter(|index| cluster.workloads[*index].managed_floor().is_some())
        .collect();
    let next_pod =
        |index: usize| admission::next_pod(cluster, index, cluster.workloads[index].revision());
    // Shares are of the room that will remain, and no replica ends only to start elsewhere.
    let is_leaving = |pod: &Pod| {
        pod.node.is_some_and(|node| cluster.nodes[node].state != NodeState::Schedulable)
    };
    let is_pinned = |index: &usize| cluster.workloads[*index].template.node_selector.is_some();
    if cluster.pods.iter().any(is_leaving) || managed.iter().any(is_pinned) {
        return;
    }
    outcome.add("shares judged at rest", 1);
    let mut owners = cluster.pods.clone();
    owners.retain(|pod| !managed.contains(&pod.workload));
    let mut room = Size::default();
    for (node, spec) in cluster.nodes.iter().map(|node| &node.spec).enumerate() {
        if managed.iter().any(|index| filters::fits(cluster, &next_pod(*index), node, &owners)) {
            let here = owners.iter().filter(|pod| pod.node == Some(node));
            room = here.fold(room + spec.size, |room, pod| room - pod.size);
        }
    }
    // Of `room.cpu * room.memory`.
    let dominant_share = |index: usize| {
        let size = cluster.workloads[index].template.size;
        (size.cpu * room.memory).max(size.memory * room.cpu).max(1).unsigned_abs()
    };
    for &index in &managed {
        let workload = &cluster.workloads[index];
        let running = cluster.running(index);
        // A Function claims its share only once its rollout has ended.
        if running >= workload.function.as_ref().unwrap().demand || workload.is_rolling_out() {
            continue;
        }
        let mut pods: Vec<Pod> = cluster.pods.clone();
        pods.retain(|pod| pod.workload != index || pod.node.is_some());
        // The scheduler's packing is not the one that shares assume, so the other keeps two more.
        let after = u64::from(running + 1) * dominant_share(index);
        let kept = |other| u32::try_from(after.div_ceil(dominant_share(other)) + 2).unwrap();
        let surplus = Surplus::above(cluster, &pods, kept);
        if surplus.could_admit_and_place(&next_pod(index)) {
            outcome.violate(Property::SharesAreServed, format!("f{index} runs only {running}"));
        }
    }
}

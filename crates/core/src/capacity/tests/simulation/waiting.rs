//! The properties of what waits: whatever surplus room could serve is served, and soon.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    outcome::{Outcome, Property},
    reconciler::Pass,
};
use crate::testing::cluster_model::{
    admission,
    cluster::{Cluster, Pod, count},
    oracle::Surplus,
    waiters::{Waiter, rollouts, waiters},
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

    pub fn check_at_rest(&self, cluster: &Cluster, pass: &Pass, outcome: &mut Outcome) {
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
        check_shares(cluster, pass, outcome);
    }
}

/// The shares are the planner's input here. Their own tests show that they are right.
pub fn share_of(cluster: &Cluster, pass: &Pass, workload: usize) -> Option<u32> {
    let (_, sizing) = pass.sizings(cluster).into_iter().find(|(other, _)| *other == workload)?;
    Some(sizing.share.as_ref()?.count)
}

/// No busy Function stays below its share while replicas above theirs hold room that it could use.
fn check_shares(cluster: &Cluster, pass: &Pass, outcome: &mut Outcome) {
    for (index, workload) in cluster.workloads.iter().enumerate() {
        let Some(share) = share_of(cluster, pass, index) else { continue };
        let running = cluster.running(index);
        let demand = workload.function.as_ref().unwrap().demand;
        // A Function claims its share only once its rollout has ended.
        if running >= share.min(demand) || workload.is_rolling_out() {
            continue;
        }
        let mut pods: Vec<Pod> = cluster.pods.clone();
        pods.retain(|pod| pod.workload != index || pod.node.is_some());
        let surplus =
            Surplus::above(cluster, &pods, |other| share_of(cluster, pass, other).unwrap_or(0));
        if surplus.could_admit_and_place(&admission::next_pod(cluster, index, workload.revision()))
        {
            let pending = count(cluster.pods.iter().filter(|pod| pod.workload == index)) - running;
            let how = format!("f{index} runs {running} of {share}, with {pending} Pending");
            outcome.violate(Property::SharesAreServed, how);
        }
        outcome.add("shares that nothing could serve", 1);
    }
}

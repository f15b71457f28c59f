//! The properties of what ends: only victims, never a base replica, and no more than it takes.

use std::collections::{HashMap, HashSet};

use super::{
    need,
    outcome::{Outcome, Property},
    reconciler::Pass,
};
use crate::{
    decide::MIN_WRITE_INTERVAL,
    model::Tier,
    reclaim::ClaimId,
    testing::cluster_model::cluster::{Cluster, Pod, count},
};

#[derive(Default)]
pub struct Victims {
    /// By Pod, the cut that was due for it.
    doomed: HashMap<u32, Due>,
    /// By workload.
    rollouts: HashMap<usize, Due>,
    /// By workload, the Pending replicas that `MaxScale` had dropped, and that got a node before
    /// the HPA had followed it.
    late_starts: HashMap<usize, u32>,
    /// The workloads in a rollout, until they have followed the `MaxScale` that they had in it.
    rolling: HashSet<usize>,
    claims: HashSet<ClaimId>,
}

struct Due {
    claim: ClaimId,
    /// `None` while the latest pass has the cut.
    until: Option<u64>,
}

impl Due {
    /// A `MaxScale` that the next write will raise can still reach the HPA.
    fn is_in_force(&self, now: u64) -> bool {
        self.until.is_none_or(|until| now <= until + MIN_WRITE_INTERVAL.as_secs())
    }
}

impl Victims {
    pub fn check_pass(&mut self, cluster: &Cluster, pass: &Pass, outcome: &mut Outcome) {
        for undone in &pass.undone {
            cluster.trace(format_args!("the cut for {} is undone", undone.claim.describe(None)));
            outcome.add("cuts undone", 1);
        }
        let newly_due = self.note_due_cuts(cluster, pass, outcome);

        // Claims are only counted and traced. What a cut is worth is the model's to say.
        for claim in pass.decisions.claims() {
            if self.claims.insert(claim.id.clone()) {
                outcome.add(&format!("claims: {}", claim.id.kind()), 1);
                outcome.add("claims of a first replica", claim.first_replica.into());
            }
            let victims: Vec<_> = claim.victims().map(|victim| &victim.key.name).collect();
            let (whom, state, node) = (claim.id.describe(None), claim.state, &claim.node);
            cluster.trace(format_args!(
                "    claim of {whom}: {state:?} on {node:?}, victims {victims:?}"
            ));
        }
        if !newly_due.is_empty() {
            let is_due =
                |pod: &&Pod| self.doomed.get(&pod.id).is_some_and(|due| due.until.is_none());
            let victims: Vec<_> = cluster.pods.iter().filter(is_due).copied().collect();
            need::check(cluster, &victims, &newly_due, outcome);
        }
    }

    /// Returns the due victims that were none before.
    fn note_due_cuts(&mut self, cluster: &Cluster, pass: &Pass, outcome: &mut Outcome) -> Vec<Pod> {
        for due in self.doomed.values_mut().chain(self.rollouts.values_mut()) {
            due.until.get_or_insert(cluster.now);
        }
        let mut newly_due = Vec::new();
        for (workload, sizing) in pass.sizings(cluster) {
            for cut in sizing.cuts.iter().filter(|cut| cut.due) {
                let due = || Due { claim: cut.claim.clone(), until: None };
                if matches!(cut.claim, ClaimId::Rollout(_)) {
                    self.rollouts.insert(workload, due());
                }
                for victim in &cut.victims {
                    let pod = cluster.pod_named(&victim.key.name).unwrap();
                    if pod.tier == Some(Tier::Base) {
                        let how = format!("{} is a victim", victim.key);
                        outcome.violate(Property::BaseReplicasStay, how);
                    }
                    let earlier = self.doomed.insert(pod.id, due());
                    if earlier.is_none_or(|due| due.until < Some(cluster.now)) {
                        newly_due.push(*pod);
                    }
                }
            }
        }
        newly_due
    }

    /// After each run of the scheduler.
    pub fn note_starts(&mut self, cluster: &Cluster, bound: &[Pod]) {
        for (index, workload) in cluster.workloads.iter().enumerate() {
            let Some(function) = &workload.function else { continue };
            if workload.is_rolling_out() {
                self.rolling.insert(index);
            } else if workload.replica_sets[workload.revision()].replicas <= function.max_scale {
                self.rolling.remove(&index);
            }
            if workload.replicas <= function.max_scale {
                self.late_starts.remove(&index);
            } else {
                let started = count(bound.iter().filter(|pod| pod.workload == index));
                *self.late_starts.entry(index).or_default() += started;
            }
        }
    }

    /// For each running Pod that its ReplicaSet ends.
    pub fn check_ending(&mut self, cluster: &Cluster, pod: &Pod, outcome: &mut Outcome) {
        let workload = &cluster.workloads[pod.workload];
        let is_replaced = pod.revision < workload.revision();
        if !workload.function.as_ref().is_some_and(|function| function.was_cut) {
            return;
        }
        let name = cluster.pod_name(pod);
        let in_force = |due: &&Due| due.is_in_force(cluster.now);
        let due = self.doomed.get(&pod.id).filter(in_force);
        match due.or(self.rollouts.get(&pod.workload).filter(in_force)) {
            Some(due) => outcome.add(&format!("replicas ended: {}", due.claim.kind()), 1),
            None if is_replaced => {}
            // The Deployment controller spreads a cut over its ReplicaSets, whatever is marked.
            None if self.rolling.contains(&pod.workload) => {
                outcome.add("replicas ended: unmarked, in a rollout", 1);
            }
            // The ceiling was not below the running replicas when it was written.
            None => match self.late_starts.get_mut(&pod.workload) {
                Some(late_starts @ 1..) => {
                    *late_starts -= 1;
                    outcome.add("replicas ended: started above MaxScale", 1);
                }
                _ => outcome.violate(Property::OnlyVictimsEnd, format!("{name} was no victim")),
            },
        }
        if pod.tier == Some(Tier::Base) && !is_replaced {
            outcome.violate(Property::BaseReplicasStay, format!("{name} has ended"));
        }
    }
}

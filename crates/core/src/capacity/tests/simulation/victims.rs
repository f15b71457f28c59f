//! The properties of what ends: only victims, never a base replica, and no more than it takes.

use std::collections::{HashMap, HashSet};

use super::{
    manifests,
    outcome::{Outcome, Property},
    reconciler::{Pass, WRITE_INTERVAL},
    waiting::share_of,
};
use crate::{
    capacity::{Claim, ClaimId, ClaimState},
    model::Tier,
    testing::cluster_model::{
        admission,
        cluster::{Cluster, Pod, count},
        filters,
        oracle::{self, Surplus},
    },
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
    claims_with_cuts: HashSet<ClaimId>,
}

struct Due {
    claim: ClaimId,
    /// `None` while the latest pass has the cut.
    until: Option<u64>,
}

impl Due {
    /// A `MaxScale` that the next write will raise can still reach the HPA.
    fn is_in_force(&self, now: u64) -> bool {
        self.until.is_none_or(|until| now <= until + WRITE_INTERVAL)
    }
}

impl Victims {
    pub fn check_pass(&mut self, cluster: &Cluster, pass: &Pass, outcome: &mut Outcome) {
        for undone in &pass.undone {
            cluster.trace(format_args!("the cut for {} is undone", undone.claim.describe(None)));
            outcome.add("cuts undone", 1);
        }
        let newly_due = self.note_due_cuts(cluster, pass, outcome);

        // Each claim is judged in the cluster that those before it leave.
        let mut pods = oracle::lasting_pods(cluster);
        for claim in pass.evaluator.claims() {
            if self.claims.insert(claim.id.clone()) {
                outcome.add(&format!("claims: {}", claim.id.kind()), 1);
                outcome.add("claims of a first replica", claim.first_replica.into());
            }
            let victims = claim.victims().filter_map(|victim| cluster.pod_named(&victim.key.name));
            let victims: Vec<Pod> = victims.copied().collect();
            let demand = Demand::of(cluster, pass, claim, &pods);
            cluster.trace(format_args!(
                "    claim of {}: {:?} on {:?}, victims {:?}",
                claim.id.describe(None),
                claim.state,
                claim.node.as_deref(),
                victims.iter().map(|victim| cluster.pod_name(victim)).collect::<Vec<_>>()
            ));
            if newly_due.contains(&claim.id) {
                let is_again = !self.claims_with_cuts.insert(claim.id.clone());
                outcome.add("cuts planned again", is_again.into());
                demand.check_victims(cluster, pass, &pods, &victims, outcome);
            }
            pods.retain(|pod| !victims.contains(pod));
            let placed = demand.place(cluster, &mut pods);
            demand.admit_others(cluster, &mut pods, placed);
        }
    }

    /// Returns the claims that have a due victim which they did not have before.
    fn note_due_cuts(
        &mut self,
        cluster: &Cluster,
        pass: &Pass,
        outcome: &mut Outcome,
    ) -> HashSet<ClaimId> {
        for due in self.doomed.values_mut().chain(self.rollouts.values_mut()) {
            due.until.get_or_insert(cluster.now);
        }
        let mut newly_due = HashSet::new();
        for (workload, sizing) in pass.sizings(cluster) {
            for cut in sizing.cuts.iter().filter(|cut| cut.due) {
                let due = || Due { claim: cut.claim.clone(), until: None };
                let is_new = |earlier: Option<Due>| {
                    earlier
                        .is_none_or(|due| due.claim != cut.claim || due.until < Some(cluster.now))
                };
                if matches!(cut.claim, ClaimId::Rollout(_))
                    && is_new(self.rollouts.insert(workload, due()))
                {
                    newly_due.insert(cut.claim.clone());
                }
                for victim in &cut.victims {
                    let pod = cluster.pod_named(&victim.key.name).unwrap();
                    if pod.tier == Some(Tier::Base) {
                        let how = format!("{} is a victim", victim.key);
                        outcome.violate(Property::BaseReplicasStay, how);
                    }
                    if is_new(self.doomed.insert(pod.id, due())) {
                        newly_due.insert(cut.claim.clone());
                    }
                }
            }
        }
        for claim in &newly_due {
            outcome.add(&format!("cuts: {}", claim.kind()), 1);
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

/// The Pods that a claim wants to start.
struct Demand<'a> {
    claim: &'a Claim,
    pod: Pod,
    count: u32,
    node: Option<usize>,
}

impl<'a> Demand<'a> {
    fn of(cluster: &Cluster, pass: &Pass, claim: &'a Claim, pods: &[Pod]) -> Self {
        let node = claim.node.as_ref().map(|name| cluster.node_named(name));
        let (ClaimId::Pod(key) | ClaimId::Quota(key) | ClaimId::FairShare(key)) = &claim.id else {
            panic!("the planner does not list {:?}", claim.id);
        };
        if matches!(claim.id, ClaimId::Pod(_)) {
            return Self { claim, pod: *cluster.pod_named(&key.name).unwrap(), count: 1, node };
        }
        let index = cluster.workload_named(manifests::workload_name(&key.name));
        let workload = &cluster.workloads[index];
        let missing = if matches!(claim.id, ClaimId::Quota(_)) {
            let wanted = workload.replicas.min(workload.managed_floor().unwrap_or(u32::MAX));
            let own = cluster.pods.iter().filter(|pod| pod.workload == index && pod.is_live());
            wanted.saturating_sub(count(own)).max(1)
        } else {
            let own = pods.iter().filter(|pod| pod.workload == index && pod.is_running());
            share_of(cluster, pass, index).unwrap_or(0).saturating_sub(count(own))
        };
        let pod = admission::next_pod(cluster, index, workload.revision());
        Self { claim, pod, count: missing, node }
    }

    /// Binds as many as can start, on the chosen node first. Returns their number.
    fn place(&self, cluster: &Cluster, pods: &mut Vec<Pod>) -> u32 {
        let Some(chosen) = self.node else { return 0 };
        for placed in 0..self.count {
            let mut nodes = [chosen].into_iter().chain(0..cluster.nodes.len());
            let Some(node) = nodes.find(|node| filters::fits(cluster, &self.pod, *node, pods))
            else {
                return placed;
            };
            let is_waiting = |pod: &Pod| match self.claim.id {
                ClaimId::Pod(_) => pod.id == self.pod.id,
                _ => pod.workload == self.pod.workload && pod.node.is_none(),
            };
            let waiting = pods.iter().position(is_waiting);
            match waiting.filter(|_| !matches!(self.claim.id, ClaimId::Quota(_))) {
                Some(position) => pods[position].node = Some(node),
                None if admission::quota_will_admit(cluster, &self.pod, pods) => {
                    pods.push(Pod { node: Some(node), ..self.pod });
                }
                None => return placed,
            }
        }
        self.count
    }

    /// Pods that the quota admits take their room in it, and will then ask for a node.
    fn admit_others(&self, cluster: &Cluster, pods: &mut Vec<Pod>, placed: u32) {
        if !matches!(self.claim.id, ClaimId::Quota(_)) {
            return;
        }
        for _ in placed..self.count {
            if admission::quota_will_admit(cluster, &self.pod, pods)
                && Surplus::for_claimant(cluster, pods, &self.pod).could_place(&self.pod)
            {
                pods.push(self.pod);
            }
        }
    }

    fn check_victims(
        &self,
        cluster: &Cluster,
        pass: &Pass,
        pods: &[Pod],
        victims: &[Pod],
        outcome: &mut Outcome,
    ) {
        let whom = self.claim.id.describe(None);
        let is_share = matches!(self.claim.id, ClaimId::FairShare(_));
        // Of a ReplicaSet's Pending Pods without a tier, any one may stand in for its base.
        let as_oldest = Pod { id: 0, ..self.pod };
        if !is_share && !oracle::is_claimant(cluster, &as_oldest) {
            outcome.violate(Property::HopelessClaimsCostNothing, format!("{whom} is owed nothing"));
        }
        let pods = self.with_others_placed(cluster, pass, pods);
        let started_without = |victims: &[Pod]| {
            let mut staying = pods.clone();
            staying.retain(|pod| !victims.contains(pod));
            self.place(cluster, &mut staying)
        };
        let started = started_without(victims);
        let Some(node) = self.node.filter(|_| started > 0) else {
            let how = format!("the victims of {whom} do not let it start");
            return outcome.violate(Property::HopelessClaimsCostNothing, how);
        };

        // Several Pods have no one node. There, no victim may be one that could have been spared.
        if started > 1 {
            outcome.add("cuts for several Pods", 1);
            for spared in 0..victims.len() {
                let mut others = victims.to_vec();
                let name = cluster.pod_name(&others.remove(spared));
                if started_without(&others) < started {
                    continue;
                }
                // The promise is for one node. Pods are planned one at a time, so the victim of a
                // later one, on another node, can leave room that would have done for both.
                if victims.iter().any(|victim| victim.node != victims[0].node) {
                    return outcome.add("cuts on several nodes that could spare a victim", 1);
                }
                outcome.violate(Property::VictimsAreFewest, format!("{whom} can spare {name}"));
            }
            return;
        }
        let surplus = if is_share {
            Surplus::above(cluster, &pods, |other| share_of(cluster, pass, other).unwrap_or(0))
        } else {
            Surplus::for_claimant(cluster, &pods, &self.pod)
        };
        let starts = |staying: &[Pod]| {
            filters::fits(cluster, &self.pod, node, staying)
                && self.place(cluster, &mut staying.to_vec()) > 0
        };
        let fewest = surplus.fewest(|_| true, &starts);
        if fewest.is_none_or(|fewest| fewest < victims.len()) {
            let how = format!("{whom} has {} victims, and needs {fewest:?}", victims.len());
            outcome.violate(Property::VictimsAreFewest, how);
        }
        outcome.add("cuts with several victims", (victims.len() > 1).into());
        let is_mixed = victims.iter().any(|victim| victim.workload != victims[0].workload);
        outcome.add("cuts across Functions", is_mixed.into());
        let is_repelled = |victim: &Pod| filters::repels(cluster, &self.pod, node, victim);
        outcome.add("cuts for anti-affinity", victims.iter().any(is_repelled).into());
    }

    /// A waiting Pod that needs no victim goes first, and may take room on the chosen node.
    fn with_others_placed(&self, cluster: &Cluster, pass: &Pass, pods: &[Pod]) -> Vec<Pod> {
        let mut pods = pods.to_vec();
        let Some(node) = self.node else { return pods };
        for position in 0..pods.len() {
            let pod = pods[position];
            // One that is served without a node has room by now, and only waits for the scheduler.
            let has_room =
                |claim: &Claim| claim.state == ClaimState::Served && claim.node.is_none();
            let is_claim = |claim: &Claim| match &claim.id {
                ClaimId::Pod(key) => *key.name == cluster.pod_name(&pod) && !has_room(claim),
                _ => false,
            };
            let is_surplus = cluster.workloads[pod.workload].managed_floor().is_some()
                && pod.tier != Some(Tier::Base);
            if pod.node.is_none()
                && !is_surplus
                && !pass.evaluator.claims().any(is_claim)
                && filters::fits(cluster, &pod, node, &pods)
            {
                pods[position].node = Some(node);
            }
        }
        pods
    }
}

//! The cluster as it will be once the victims so far have ended, and the next Pod's place in it.

use std::sync::Arc;

use super::{
    attempt::Attempt,
    claim::{Claim, Donation},
    donors::{Candidate, Donors},
    history::ClaimHistory,
    node_search::{NodeChoice, NodeSearch},
    reclaimable::Reclaimable,
};
use crate::{
    cluster::{Cluster, Quotas, replicas},
    model::{HashMap, HashSet, Pod},
    plan::Plan,
    scheduling::BoundPod,
};

/// The Pods for which one pass looks for victims. The rest wait for the next pass.
pub const MAX_CLAIMS: usize = 1000;

/// A Pod that needs room.
#[derive(Clone, Copy)]
pub struct Claimant<'c> {
    pub pod: &'c Arc<Pod>,
    /// The Pods like it that its claim has yet to create, itself included. They need room in their
    /// quotas too. 0 if it exists.
    pub to_create: u32,
    pub may_take: &'c dyn Fn(&Candidate) -> bool,
    /// For a surplus replica, which goes only where its Function's capacity counts.
    pub surplus_of: Option<&'c Plan>,
    pub siblings: Option<&'c [u32]>,
}

pub struct Planner<'a> {
    /// As it was before any claim.
    pub cluster: &'a Cluster,
    /// Without the victims so far, and without every replica that is ending already, since their
    /// room costs no victim.
    pub trial: Cluster,
    pub donors: Donors<'a>,
    /// Whose room claims have been given, and the Pods that got it.
    pub removed: Vec<BoundPod>,
    pub placed: Vec<BoundPod>,
    /// By node, the ending replicas whose room no claim has been given.
    ending: HashMap<usize, Vec<(&'a Plan, &'a BoundPod)>>,
    reclaimable: Reclaimable,
    searches: usize,
}

impl<'a> Planner<'a> {
    /// `begun` are the cuts whose victims count as ending.
    pub fn new<'h>(cluster: &'a Cluster, begun: impl Iterator<Item = &'h Attempt>) -> Self {
        let begun = begun.filter(|attempt| !attempt.was_overtaken(cluster));
        let victims = begun.flat_map(|attempt| attempt.running_victims(cluster));
        let victims: HashSet<_> = victims.map(|victim| victim.address()).collect();

        let mut trial = cluster.trial();
        // A victim that a quota's status still counted would be asked for twice.
        trial.quotas.settle();
        let mut ending = HashMap::<_, Vec<_>>::default();
        for plan in cluster.plans.all.iter().filter(|plan| plan.is_enforced()) {
            for replica in &cluster.pods_of(&plan.owner).bound {
                let pod = &replica.pod;
                if (pod.terminating || victims.contains(&pod.address())) && trial.remove(replica) {
                    ending.entry(replica.node_index).or_default().push((plan.as_ref(), replica));
                }
                if !pod.terminating && trial.room().is_removed(pod) {
                    trial.quotas.refund(pod);
                }
            }
            // Pending surplus replicas go with the ceiling that a claim's reservation lowers.
            for pod in replicas::droppable(cluster, plan) {
                trial.quotas.refund(pod);
            }
        }
        let donors = Donors::new(cluster, trial.room());
        Self {
            cluster,
            reclaimable: Reclaimable::new(&donors, trial.room().free.column_count()),
            donors,
            trial,
            removed: Vec::new(),
            placed: Vec::new(),
            ending,
            searches: 0,
        }
    }

    /// Counts one search, unless the pass has had its share.
    pub fn begin_search(&mut self) -> bool {
        self.searches += 1;
        self.searches <= MAX_CLAIMS
    }

    pub fn fits_quotas(&self, pod: &Pod) -> bool {
        self.trial.quotas.room_for(&pod.info) > 0
    }

    fn may_take(&self, claimant: &Claimant, candidate: usize) -> bool {
        let replica = &self.donors.candidates[candidate];
        self.donors.is_available(candidate)
            && (claimant.may_take)(replica)
            && !self.donors.all[replica.donor].plan.owner.owns(claimant.pod)
    }

    /// Adds to `victims` the fewest that make room for the Pod in its quotas.
    pub fn cover_quotas(&self, claimant: &Claimant, victims: Vec<usize>) -> Option<Vec<usize>> {
        let (pod, quotas) = (claimant.pod, &self.trial.quotas);
        let donors = self.donors.all.iter();
        let neighbours = donors.filter(|donor| donor.plan.owner.namespace == pod.key.namespace);
        let offered = neighbours.flat_map(|donor| donor.candidates.clone());
        self.donors.cover(
            quotas.shortage(&pod.info),
            offered.filter(|candidate| self.may_take(claimant, *candidate)),
            |victim| quotas.frees(&pod.info, &victim.info),
            victims,
        )
    }

    /// `None` if no choice of victims lets the Pod start.
    pub fn search(&self, claimant: &Claimant) -> Option<NodeChoice> {
        let (pod, quotas) = (claimant.pod, &self.trial.quotas);
        let may_take = |candidate: usize| self.may_take(claimant, candidate);
        if claimant.to_create == 0 || quotas.room_for(&pod.info) >= claimant.to_create {
            return self.search_nodes(claimant, &may_take, None);
        }

        let is_neighbour = |candidate: usize| {
            self.donors.pod(candidate).key.namespace == pod.key.namespace && may_take(candidate)
        };
        let with_quota = |choice: NodeChoice| {
            Some(NodeChoice { victims: self.cover_quotas(claimant, choice.victims)?, ..choice })
        };
        // A victim from the Pod's own namespace frees room on the node and in the quota at once.
        let anywhere = self.search_nodes(claimant, &may_take, None)?;
        let mut choices = vec![anywhere.clone()];
        if !anywhere.victims.iter().all(|victim| is_neighbour(*victim)) {
            choices.splice(..0, self.search_nodes(claimant, &is_neighbour, None));
            choices.extend(self.search_nodes(claimant, &may_take, Some(quotas)));
        }
        choices.into_iter().filter_map(with_quota).min_by_key(|choice| choice.victims.len())
    }

    fn search_nodes(
        &self,
        claimant: &Claimant,
        may_take: &dyn Fn(usize) -> bool,
        quotas: Option<&Quotas>,
    ) -> Option<NodeChoice> {
        let is_excluded = |pod: &Pod| self.trial.room().is_removed(pod);
        let search = NodeSearch {
            context: self.trial.context(claimant.surplus_of, &is_excluded),
            donors: &self.donors,
            reclaimable: &self.reclaimable,
            pod: claimant.pod,
            may_take,
            siblings: claimant.siblings,
            quotas,
        };
        search.run()
    }

    /// Gives the claim its victims.
    pub fn end(&mut self, claim: &mut Claim, victims: &[usize]) {
        self.donors.take(victims);
        for victim in victims {
            let Candidate { replica, donor, .. } = self.donors.candidates[*victim];
            self.trial.remove(replica);
            self.trial.quotas.refund(&replica.pod);
            self.removed.push(replica.clone());
            self.reclaimable.refresh(&self.donors, &self.trial.room().free, replica.node_index);
            add_victim(claim, self.donors.all[donor].plan, &replica.pod);
        }
    }

    /// Gives the Pod its node, and the claim its victims.
    pub fn commit(&mut self, claim: &mut Claim, claimant: &Claimant, choice: &NodeChoice) {
        // Pods are told apart by their address, so each that is to be created needs its own.
        let copy = (claimant.to_create > 0).then(|| Arc::new(Pod::clone(claimant.pod)));
        let pod = copy.as_ref().unwrap_or(claimant.pod);
        let node_index = choice.node_index;
        self.end(claim, &choice.victims);
        if claimant.to_create > 0 {
            self.trial.quotas.charge(pod);
        }
        self.trial.place(pod, node_index);
        self.reclaimable.refresh(&self.donors, &self.trial.room().free, node_index);
        self.placed.push(BoundPod { node_index, pod: pod.clone() });
        claim.node = Some(self.cluster.node(node_index).name.clone());

        while self.needs_an_ending_replica(pod, node_index)
            && let Some((plan, replica)) = self.ending.get_mut(&node_index).and_then(Vec::pop)
        {
            self.removed.push(replica.clone());
            let is_held = |each: &Donation| each.owner == plan.owner && each.held_at.is_some();
            if claim.donations.iter().any(is_held) || plan.owner.owns(pod) {
                continue;
            }
            if claimant.surplus_of.is_some() {
                // Its own share bounds that Function. A hold could put it below that.
                claim.awaits_ending_replicas = true;
            } else {
                let held_at = Some(replicas::running(self.cluster, plan));
                let owner = plan.owner.clone();
                claim.donations.push(Donation { owner, victims: Vec::new(), held_at });
            }
        }
    }

    /// Whether the placed Pod counts on the room of one that no claim has been given.
    fn needs_an_ending_replica(&self, pod: &Pod, node_index: usize) -> bool {
        pod.amounts().iter().any(|(resource, _)| {
            let ending = self.ending.get(&node_index).into_iter().flatten();
            let held: i128 = ending.map(|(_, replica)| replica.pod.amounts().of(resource)).sum();
            self.trial.room().free.get(node_index, resource) < held
        })
    }

    /// Takes up the claim's cut, if one has begun. Returns whether it may be given further victims.
    pub fn resume(
        &self,
        claim: &mut Claim,
        begun: Option<&Attempt>,
        history: &ClaimHistory,
    ) -> bool {
        let Some(attempt) = begun else { return true };
        self.follow(claim, attempt) && history.may_try_again(&claim.id)
    }

    fn follow(&self, claim: &mut Claim, attempt: &Attempt) -> bool {
        claim.follows_a_cut = true;
        if claim.progress > attempt.progress && attempt.has_finished(self.cluster) {
            return true;
        }
        claim.donations = attempt.donations(self.cluster);
        if attempt.was_overtaken(self.cluster) {
            for donation in &mut claim.donations {
                donation.victims.clear();
            }
            return true;
        }
        // If they still run, the ReplicaSet may have ended others. It would do so again.
        attempt.running_victims(self.cluster).next().is_none()
    }
}

fn add_victim(claim: &mut Claim, donor: &Plan, victim: &Arc<Pod>) {
    let mut donations = claim.donations.iter_mut();
    match donations.find(|each| each.owner == donor.owner && each.held_at.is_none()) {
        Some(donation) => donation.victims.push(victim.clone()),
        None => claim.donations.push(Donation {
            owner: donor.owner.clone(),
            victims: vec![victim.clone()],
            held_at: None,
        }),
    }
}

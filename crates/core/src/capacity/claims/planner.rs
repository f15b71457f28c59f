//! The cluster as it will be once the victims so far have ended, and the next Pod's place in it.

use std::sync::Arc;

use super::{
    attempt::Attempt,
    claim::{Claim, Donation},
    donors::{Candidate, Donors},
    history::ClaimHistory,
    node_search::{NodeChoice, NodeSearch},
    quota_room::QuotaRoom,
    reclaimable::Reclaimable,
};
use crate::{
    capacity::{
        plan::{Plan, Plans},
        replicas,
    },
    model::{HashMap, HashSet, Pod},
    scheduling::{BoundPod, ClusterIndex, FreeResources, Simulation, filter::Context},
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
    pub cluster: &'a ClusterIndex,
    pub plans: &'a Plans,
    pub donors: Donors<'a>,
    /// With every replica released that is ending already, since their room costs no victim.
    pub simulation: Simulation,
    /// What claims have been given, to repeat in the simulations that capacity is counted in.
    pub released: Vec<&'a BoundPod>,
    pub assumed: Vec<BoundPod>,
    /// By node, the ending replicas whose room no claim has been given.
    ending: HashMap<usize, Vec<(&'a Plan, &'a BoundPod)>>,
    /// Without the room of those.
    free_now: FreeResources,
    reclaimable: Reclaimable,
    quota_room: QuotaRoom<'a>,
    searches: usize,
}

impl<'a> Planner<'a> {
    /// `begun` are the cuts whose victims count as ending.
    pub fn new<'h>(
        cluster: &'a ClusterIndex,
        plans: &'a Plans,
        start: &Simulation,
        begun: impl Iterator<Item = &'h Attempt>,
        with_quotas: bool,
    ) -> Self {
        let mut recorded: Vec<_> = Vec::new();
        for attempt in begun.filter(|attempt| !attempt.was_overtaken(cluster, plans)) {
            recorded.extend(attempt.running_victims(cluster).map(|victim| victim.address()));
        }
        recorded.sort_unstable();
        let mut simulation = start.clone();
        let mut ending = HashMap::<_, Vec<_>>::default();
        for plan in plans.all.iter().filter(|plan| plan.is_enforced()) {
            for replica in &cluster.pods_of(&plan.owner).bound {
                let is_recorded = recorded.binary_search(&replica.pod.address()).is_ok();
                if (replica.pod.terminating || is_recorded) && simulation.release(replica) {
                    ending.entry(replica.node_index).or_default().push((plan.as_ref(), replica));
                }
            }
        }

        let mut quota_room = QuotaRoom::default();
        if with_quotas {
            // Pending surplus replicas go with the ceiling that the claim's reservation lowers.
            let enforced = plans.all.iter().filter(|plan| plan.is_enforced());
            let pending = enforced.flat_map(|plan| replicas::droppable(cluster, plan));
            let droppable: HashSet<_> = pending.map(|pod| pod.address()).collect();
            quota_room = QuotaRoom::new(&cluster.snapshot, |pod| {
                pod.terminating || simulation.is_released(pod) || droppable.contains(&pod.address())
            });
        }
        let donors = Donors::new(cluster, plans, &simulation);
        Self {
            cluster,
            plans,
            reclaimable: Reclaimable::new(&donors, simulation.free.column_count()),
            donors,
            simulation,
            released: Vec::new(),
            assumed: Vec::new(),
            ending,
            free_now: start.free.clone(),
            quota_room,
            searches: 0,
        }
    }

    /// Counts one search, unless the pass has had its share.
    pub fn begin_search(&mut self) -> bool {
        self.searches += 1;
        self.searches <= MAX_CLAIMS
    }

    pub fn fits_quotas(&self, pod: &Pod) -> bool {
        self.quota_room.admits(pod, 1)
    }

    pub fn context<'s>(
        &'s self,
        claimant: &Claimant<'s>,
        is_excluded: &'s dyn Fn(&Pod) -> bool,
    ) -> Context<'s> {
        let mut context = Context { is_excluded, ..Context::new(self.cluster, &self.simulation) };
        if let Some(plan) = claimant.surplus_of {
            context.min_free = plan.policy.min_free;
            context.ignore_taints = self.plans.settings.include_tainted;
            context.surplus_node_selector = self.plans.surplus_node_selector(plan);
        }
        context
    }

    /// `None` if no choice of victims lets the Pod start.
    pub fn search(&self, claimant: &Claimant) -> Option<NodeChoice> {
        let pod = claimant.pod;
        let may_take = |candidate: usize| {
            let replica = &self.donors.candidates[candidate];
            self.donors.is_available(candidate)
                && (claimant.may_take)(replica)
                && !self.donors.all[replica.donor].plan.owner.owns(pod)
        };
        if claimant.to_create == 0 || self.quota_room.admits(pod, claimant.to_create) {
            return self.search_nodes(claimant, &may_take, None);
        }

        let is_neighbour = |candidate: usize| {
            self.donors.pod(candidate).key.namespace == pod.key.namespace && may_take(candidate)
        };
        let with_quota = |choice: NodeChoice| {
            let donors = self.donors.all.iter();
            let neighbours = donors.filter(|donor| donor.plan.owner.namespace == pod.key.namespace);
            let offered = neighbours.flat_map(|donor| donor.candidates.clone());
            let victims = self.donors.cover(
                self.quota_room.shortage(pod),
                offered.filter(|candidate| may_take(*candidate)),
                |victim| self.quota_room.frees(pod, victim),
                choice.victims,
            )?;
            Some(NodeChoice { victims, ..choice })
        };
        // A victim from the Pod's own namespace frees room on the node and in the quota at once.
        let anywhere = self.search_nodes(claimant, &may_take, None)?;
        let mut choices = vec![anywhere.clone()];
        if !anywhere.victims.iter().all(|victim| is_neighbour(*victim)) {
            choices.splice(..0, self.search_nodes(claimant, &is_neighbour, None));
            choices.extend(self.search_nodes(claimant, &may_take, Some(&self.quota_room)));
        }
        choices.into_iter().filter_map(with_quota).min_by_key(|choice| choice.victims.len())
    }

    fn search_nodes(
        &self,
        claimant: &Claimant,
        may_take: &dyn Fn(usize) -> bool,
        quota_room: Option<&QuotaRoom>,
    ) -> Option<NodeChoice> {
        let is_excluded = |pod: &Pod| self.simulation.is_released(pod);
        let search = NodeSearch {
            context: self.context(claimant, &is_excluded),
            donors: &self.donors,
            reclaimable: &self.reclaimable,
            pod: claimant.pod,
            may_take,
            siblings: claimant.siblings,
            quota_room,
        };
        search.run()
    }

    /// Gives the Pod its node, and the claim its victims.
    pub fn commit(&mut self, claim: &mut Claim, claimant: &Claimant, choice: &NodeChoice) {
        let pod = claimant.pod;
        let node_index = choice.node_index;
        self.donors.take(&choice.victims);
        for victim in &choice.victims {
            let Candidate { replica, donor, .. } = self.donors.candidates[*victim];
            self.simulation.release(replica);
            self.free_now.release(replica.node_index, replica.pod.amounts());
            self.quota_room.refund(&replica.pod);
            self.released.push(replica);
            self.reclaimable.refresh(&self.donors, &self.simulation.free, replica.node_index);
            add_victim(claim, self.donors.all[donor].plan, &replica.pod);
        }
        if claimant.to_create > 0 {
            self.reserve_quota(pod);
        }
        self.simulation.assume(pod, node_index);
        self.reclaimable.refresh(&self.donors, &self.simulation.free, node_index);
        self.free_now.reserve(node_index, pod.amounts());
        self.assumed.push(BoundPod { node_index, pod: pod.clone() });
        claim.node = Some(self.cluster.node(node_index).name.clone());

        while self.free_now.is_short(node_index, pod.amounts())
            && let Some((plan, replica)) = self.ending.get_mut(&node_index).and_then(Vec::pop)
        {
            self.free_now.release(node_index, replica.pod.amounts());
            self.released.push(replica);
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

    pub fn reserve_quota(&mut self, pod: &Pod) {
        self.quota_room.charge(pod);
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
        if claim.progress > attempt.progress && attempt.has_finished(self.cluster, self.plans) {
            return true;
        }
        claim.donations = attempt.donations(self.cluster, self.plans);
        if attempt.was_overtaken(self.cluster, self.plans) {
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

//! Serves the Functions that are owed their fair share, from those that run more than theirs.

use std::sync::Arc;

use super::{
    claim::{Claim, ClaimId, ClaimState, Claims, Donation},
    history::ClaimHistory,
    node_search::NodeChoice,
    planner::{Claimant, Planner},
};
use crate::{
    cluster::{Cluster, replicas},
    model::{HashMap, Pod, PodInfo, Tier},
    plan::Plan,
    scheduling::{ClusterIndex, replicas_on_nodes},
};

/// What a Function gets when every Function asks for its demand.
pub struct Due<'a> {
    pub plan: &'a Plan,
    pub replica: &'a PodInfo,
    pub count: u32,
    /// Its running replicas, without those on nodes that they will have to leave.
    pub lasting: u32,
    /// `None` if it is at its ceiling, and so is taken to want all it can get.
    pub demand: Option<u32>,
}

impl Due<'_> {
    fn meets_demand(&self) -> bool {
        self.demand.is_some_and(|demand| demand <= self.count)
    }
}

/// Adds to `claims`, whose Pods come first. Nothing is placed, since capacity must not see a share.
pub fn serve_shares(
    cluster: &Cluster,
    history: &ClaimHistory,
    shares: &[Due],
    claims: &mut Claims,
) {
    let begun = history.begun(cluster);
    let running = |share: &Due| replicas::running(cluster, share.plan);
    let is_above = |share: &Due| running(share) > share.count.max(share.plan.function.floor());
    let can_grow = |share: &Due| {
        cluster.quotas.room_for(share.replica) > 0
            && !cluster.room_for(share.replica, Some(share.plan), 1).is_empty()
    };
    claims.is_room_owed = shares.iter().any(|share| share.lasting < share.count && can_grow(share));
    let has_history =
        begun.keys().chain(history.suspended()).any(|id| matches!(id, ClaimId::FairShare(_)));
    if !has_history && !shares.iter().any(is_above) {
        return;
    }

    let mut planner = Planner::new(cluster, begun.values().copied());
    for pod in cluster.reserved.values().flatten() {
        planner.trial.quotas.charge(pod);
    }
    let by_owner: HashMap<_, _> = shares.iter().map(|share| (&share.plan.owner, share)).collect();
    for donor in &mut planner.donors.all {
        let count = by_owner.get(&donor.plan.owner).map_or(u32::MAX, |share| share.count);
        donor.keeps = donor.keeps.max(count);
    }
    for share in shares.iter().filter(|share| can_take_room(cluster, share.plan)) {
        let plan = share.plan;
        let id = ClaimId::FairShare(plan.function.key.clone());
        let is_suspended = history.has_suspended(&id);
        // A ceiling that is held down for another claim makes a Function look busy, and cannot rise.
        let is_held_down = claims.donations_of(&plan.owner).next().is_some();
        if (is_held_down || running(share) >= share.count) && !is_suspended {
            continue;
        }
        let mut key = plan.function.key.clone();
        key.namespace = plan.owner.namespace.clone();
        let pod = Pod::to_be_created(key, Some(plan.owner.uid.clone()), share.replica.clone());
        let mut claim = Claim::new(id, Arc::new(plan.in_tier(pod, Tier::Surplus)));
        claim.progress = running(share);
        if is_suspended {
            claim.state = ClaimState::Suspended;
            claims.push(claim);
            continue;
        }
        let attempt = begun.get(&claim.id).copied();
        let may_cut = planner.resume(&mut claim, attempt, history);
        let reachable = serve(&mut planner, &mut claim, share, may_cut);
        // A ceiling below its demand would make a Function seem busy, and so raise its share again.
        if let Some(reachable) = reachable.filter(|_| share.demand.is_none()) {
            claims.reachable.insert(plan.function.key.clone(), reachable);
        }
        // Replicas beyond a Function's demand end without a cut.
        let needs_no_cut = |donation: &mut Donation| {
            let donor = by_owner.get(&donation.owner);
            donation.held_at.is_none() && donor.is_some_and(|donor| donor.meets_demand())
        };
        if claim.donations.extract_if(.., needs_no_cut).count() > 0 {
            claim.awaits_ending_replicas = true;
        }
        claims.is_room_owed |= claim.state != ClaimState::Unservable || claim.takes_room();
        if claim.state != ClaimState::Served || claim.takes_room() {
            claims.push(claim);
        }
    }
}

/// Its rollout, and base replicas that a quota refuses, are claims of their own, and come first.
fn can_take_room(cluster: &ClusterIndex, plan: &Plan) -> bool {
    let Some(deployment) = &plan.deployment else { return false };
    let lacks_base = replicas::running(cluster, plan) < plan.function.floor();
    let waits_for_quota = deployment.exceeded_quota && lacks_base;
    !deployment.rolling_out && !waits_for_quota
}

/// Returns how many replicas the Function can reach, if that is less than it is due.
fn serve(planner: &mut Planner, claim: &mut Claim, share: &Due, may_cut: bool) -> Option<u32> {
    claim.state = ClaimState::Deferred;
    if !planner.begin_search() {
        return None;
    }
    let pod = claim.pod.clone();
    let mut siblings = vec![0; planner.cluster.node_count()];
    let mut count = 0;
    for replica in replicas_on_nodes(planner.cluster, planner.trial.room(), &share.plan.owner) {
        if !planner.trial.room().is_removed(&replica.pod) {
            siblings[replica.node_index] += 1;
            count += 1;
        }
    }
    let claimant = Claimant {
        pod: &pod,
        to_create: 1,
        may_take: &|_| may_cut,
        surplus_of: Some(share.plan),
        siblings: None,
    };
    let missing = share.count.saturating_sub(count) as usize;
    for node_index in planner.trial.room_for(&pod.info, Some(share.plan), missing) {
        if !planner.fits_quotas(&pod) {
            break;
        }
        planner.commit(claim, &claimant, &NodeChoice { node_index, victims: Vec::new() });
        siblings[node_index] += 1;
        count += 1;
    }

    claim.state = ClaimState::Served;
    while count < share.count && planner.begin_search() {
        let next =
            Claimant { siblings: Some(&siblings), to_create: share.count - count, ..claimant };
        let Some(choice) = planner.search(&next) else {
            if !claim.takes_room() {
                claim.state = ClaimState::Unservable;
            }
            // While it may not cut, a failed search says nothing of what it could reach.
            return may_cut.then_some(count);
        };
        planner.commit(claim, &claimant, &choice);
        siblings[choice.node_index] += 1;
        count += 1;
    }
    None
}

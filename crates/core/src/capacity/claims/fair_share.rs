//! Serves the Functions that are owed their fair share, from those that run more than theirs.

use std::sync::Arc;

use super::{
    claim::{Claim, ClaimId, ClaimState, Claims, Donation},
    history::ClaimHistory,
    node_search::NodeChoice,
    planner::{Claimant, Planner},
};
use crate::{
    capacity::{
        plan::{Plan, Plans},
        replicas,
    },
    model::{HashMap, Pod, PodInfo, Tier},
    scheduling::{
        ClusterIndex, Simulation,
        filter_set::{NodeFilters, PodFilters},
        replicas_on_nodes, saturating_count,
    },
};

/// What a Function gets when every Function asks for its demand.
pub struct Due<'a> {
    pub plan: &'a Plan,
    pub replica: &'a PodInfo,
    pub count: u32,
    /// `None` if it is at its ceiling, and so is taken to want all it can get.
    pub demand: Option<u32>,
}

impl Due<'_> {
    fn meets_demand(&self) -> bool {
        self.demand.is_some_and(|demand| demand <= self.count)
    }
}

/// The claims of Pods come first: `served` are those, and `simulation` has them.
pub fn plan_fair_shares(
    cluster: &ClusterIndex,
    plans: &Plans,
    history: &ClaimHistory,
    simulation: &Simulation,
    served: &Claims,
    shares: &[Due],
) -> Claims {
    let mut claims = Claims::default();
    let begun = history.begun(cluster, plans);
    let running = |share: &Due| replicas::running(cluster, share.plan);
    let is_above = |share: &Due| running(share) > share.count.max(share.plan.function.floor());
    let has_history =
        begun.keys().chain(history.suspended()).any(|id| matches!(id, ClaimId::FairShare(_)));
    if !has_history && !shares.iter().any(is_above) {
        return claims;
    }

    let mut planner = Planner::new(cluster, plans, simulation, begun.values().copied(), true);
    for pod in served.reserved.values().flatten() {
        planner.reserve_quota(pod);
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
        if running(share) >= share.count && !is_suspended {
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
        if claim.state != ClaimState::Served || claim.takes_room() {
            claims.push(claim);
        }
    }
    claims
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
    for replica in replicas_on_nodes(planner.cluster, &planner.simulation, &share.plan.owner) {
        if !planner.simulation.is_released(&replica.pod) {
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
    for node_index in free_room(planner, &claimant, share.count.saturating_sub(count)) {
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

/// A node for each of at most `wanted` replicas that need no victim.
fn free_room(planner: &Planner, claimant: &Claimant, wanted: u32) -> Vec<usize> {
    let is_excluded = |pod: &Pod| planner.simulation.is_released(pod);
    let context = planner.context(claimant, &is_excluded);
    let info = &claimant.pod.info;
    let node_filters = NodeFilters::new(&context, info);
    let mut pod_filters = PodFilters::new(&context, info);
    let mut nodes = Vec::new();
    for node_index in node_filters.candidates(planner.cluster) {
        let left = wanted - saturating_count(nodes.len());
        let node = context.node(node_index);
        if left == 0 {
            break;
        }
        if !node_filters.accept(&context, &node) {
            continue;
        }
        for _ in 0..node_filters.max_replicas(&node).count.min(left) {
            if pod_filters.filter(&context, &node).is_err() {
                break;
            }
            pod_filters.add_pod(planner.cluster, info, node_index);
            nodes.push(node_index);
        }
    }
    nodes
}

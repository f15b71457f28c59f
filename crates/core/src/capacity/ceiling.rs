//! From a Function's capacity to its ceiling.

use super::{
    claims::{self, ClaimId, Claims},
    coverage,
    cuts::{self, Level, Room},
    fair_share::FairShare,
    limit::Limit,
    object_counts,
    plan::Plan,
    quota, replicas,
    state::ClusterState,
    verdict::Sizing,
};
use crate::{fission::Replica, model::PodInfo, scheduling::FitRequest};

/// The shares, and the claims of the Functions that are owed theirs.
pub struct FairSharing {
    pub shares: FairShare,
    pub claims: Claims,
}

impl FairSharing {
    /// `earlier` is of the pass before.
    pub fn new(state: &ClusterState, earlier: Option<(&ClusterState, &FairShare)>) -> Self {
        let shares = FairShare::new(state, earlier);
        let claims = claims::plan_fair_shares(
            &state.cluster,
            &state.plans,
            &state.history,
            &state.simulations.all[0],
            &state.claims,
            &shares.due(state),
        );
        Self { shares, claims }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Report,
    /// The API server is waiting, and so are other reviews.
    Review,
}

/// `fair_sharing` is `None` when Functions are sized independently.
pub fn size(
    state: &ClusterState,
    fair_sharing: Option<&FairSharing>,
    plan: &Plan,
    replica: &Replica,
    purpose: Purpose,
) -> Sizing {
    let info = state.replica_info(plan, replica);
    let floor = plan.function.floor();
    let request = state.fit_request(plan, &info);
    let (fit, simulation) = state.lowest_fit(&request);
    let mut on_nodes = fit.total();
    if on_nodes < floor && request.surplus_node_selector.is_some() {
        let (anywhere, _) =
            state.lowest_fit(&FitRequest { surplus_node_selector: None, ..request });
        on_nodes = on_nodes.max(anywhere.total().min(floor));
    }
    let mut quotas = state.quota_fits(plan, &info, state.cluster.pods_of(&plan.owner).iter());
    quotas.extend(object_counts::exhausted(&state.cluster, plan));
    let mut sizing = Sizing {
        capacity: 0,
        ceiling: 0,
        due_ceiling: 0,
        running: replicas::running(&state.cluster, plan),
        cuts: Vec::new(),
        limited_by: Limit::Rejected,
        capacity_limit: Limit::Rejected,
        accuracy: fit.accuracy,
        on_nodes,
        base_replicas_fit: false,
        quotas,
        share: None,
        burst: 0,
        rejection: state.rejection(plan, replica),
        unmodelled: unmodelled(state, plan, &info),
        ready_nodes: state.ready_nodes.unwrap_or(0),
    };
    if sizing.rejection.is_some() {
        set_ceiling(&mut sizing, state, fair_sharing, plan, Room { allowed: 0, with_burst: 0 });
        sizing.limited_by = Limit::Rejected;
        return sizing;
    }

    (sizing.capacity, sizing.capacity_limit) =
        quota::capacity(&sizing.quotas, on_nodes, fit.limiting_resource(&info));
    let quota_count = sizing.quotas.iter().map(|quota| quota.count).min().unwrap_or(u32::MAX);
    let quotas_allow_base = || {
        quota_count >= floor
            || (plan.is_enforced() && state.count_after_quota_claims(&sizing.quotas) >= floor)
    };
    let nodes_allow_base = || on_nodes >= floor || state.fit_by_preemption(plan, &info) >= floor;
    sizing.base_replicas_fit = quotas_allow_base() && nodes_allow_base();
    let mut allowed = sizing.capacity;
    sizing.limited_by = sizing.capacity_limit.clone();
    if purpose == Purpose::Review
        && fair_sharing.is_some_and(|sharing| sharing.shares.is_too_slow_for_review(plan))
    {
        // The next pass finds its share. Until then an edit gains it nothing.
        if let Some(stored) = stored_ceiling(state, plan).filter(|stored| *stored < allowed) {
            allowed = stored;
            sizing.limited_by = Limit::FairShare;
        }
    } else if let Some(sharing) = fair_sharing
        && let Some(mut share) = sharing.shares.share(state, plan, &info, sizing.capacity)
    {
        // More would only stay Pending.
        if let Some(reachable) = sharing.claims.reachable.get(&plan.function.key) {
            share.count = share.count.min(sizing.capacity.max(*reachable));
        }
        // A rollout surges into room that is there, not room that is owed.
        if plan.is_rolling_out() {
            share.count = share.count.min(sizing.capacity);
        }
        // A share leaves out replicas that await eviction. Without a rival, the capacity stands.
        if !(share.alone..sizing.capacity).contains(&share.count) {
            allowed = share.count;
            sizing.limited_by = share.limit.clone();
        }
        sizing.share = Some(share);
    }

    // A burst would take room that is meant to stay free, or is owed to a Pod or to a Function.
    let may_burst = !simulation.displaces_replicas
        && plan.policy.min_free.is_zero()
        && allowed >= sizing.capacity;
    if may_burst {
        sizing.burst = plan.policy.burst.min(quota_count.saturating_sub(allowed));
    }

    let room = Room { allowed, with_burst: allowed.saturating_add(sizing.burst) };
    set_ceiling(&mut sizing, state, fair_sharing, plan, room);
    sizing
}

fn stored_ceiling(state: &ClusterState, plan: &Plan) -> Option<u32> {
    state.plans.managed_plan(&plan.owner)?.stored_ceiling(&state.cluster.snapshot)
}

fn set_ceiling(
    sizing: &mut Sizing,
    state: &ClusterState,
    fair_sharing: Option<&FairSharing>,
    plan: &Plan,
    room: Room,
) {
    let mut level = Level::without_cuts(room.with_burst);
    if plan.is_enforced() {
        let mut claims = vec![&state.claims];
        claims.extend(fair_sharing.map(|sharing| &sharing.claims));
        level = cuts::level(state, &claims, plan, room);
    }
    let bound = |value| plan.policy.bound(&plan.function, value);
    level.lower(bound(u32::MAX), sizing.running, ClaimId::Policy, Limit::MaxScale);
    sizing.ceiling = bound(level.with_all_cuts);
    sizing.due_ceiling = bound(level.with_due_cuts);
    if plan.function.min_scale > level.with_all_cuts {
        sizing.limited_by = Limit::MinScale;
    } else if let Some(limit) = level.limit {
        sizing.limited_by = limit;
    }
    if plan.is_enforced() && sizing.ceiling < sizing.running {
        sizing.cuts = level.cuts;
    }
}

fn unmodelled(state: &ClusterState, plan: &Plan, replica: &PodInfo) -> Vec<String> {
    let mut names: Vec<_> = replica.placement.unmodelled.iter().map(ToString::to_string).collect();
    let gaps = coverage::gaps(&state.cluster, replica);
    names.extend(gaps.iter().map(ToString::to_string));
    let of_waiting = state.gaps_of_waiting().difference(&gaps);
    names.extend(of_waiting.map(|gap| format!("for a waiting Pod, {gap}")));
    for kind in &state.plans.catalog.unreadable {
        if kind.affects_verdicts() && !kind.is_for_volumes_or_devices() && !kind.is_for_drains() {
            names.push(format!("{} (forbidden by RBAC)", kind.description()));
        }
    }
    names.extend(state.plans.fission.notes.iter().cloned());
    if let Some(tiers) = &plan.tiers {
        names.extend(tiers.problems.iter().map(ToString::to_string));
    }
    names
}

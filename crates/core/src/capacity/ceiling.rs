//! From a Function's capacity to its ceiling.

use super::{
    fair_share::FairShare, limit::Limit, plan::Plan, quota, state::ClusterState, verdict::Sizing,
};
use crate::{fission::Replica, model::PodInfo, scheduling::FitRequest};

/// `fair_share` is `None` when Functions are sized independently.
pub fn size(
    state: &ClusterState,
    fair_share: Option<&FairShare>,
    plan: &Plan,
    replica: &Replica,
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
    let quotas = state.quota_fits(plan, &info, state.cluster.pods_of(&plan.owner).iter());
    let mut sizing = Sizing {
        capacity: 0,
        ceiling: plan.policy.bound(&plan.function, 0),
        limited_by: Limit::Rejected,
        capacity_limit: Limit::Rejected,
        order_dependent: fit.order_dependent,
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
        return sizing;
    }

    (sizing.capacity, sizing.capacity_limit) =
        quota::capacity(&sizing.quotas, on_nodes, fit.limiting_resource(&info));
    let quota_count = sizing.quotas.iter().map(|quota| quota.count).min().unwrap_or(u32::MAX);
    sizing.base_replicas_fit = sizing.capacity >= floor
        || (quota_count >= floor && state.fit_by_preemption(plan, &info) >= floor);
    sizing.share = fair_share.and_then(|shares| shares.share(state, plan, sizing.capacity));
    let (allowed, limit) = match &sizing.share {
        Some(share) => (share.count, share.limit.clone()),
        None => (sizing.capacity, sizing.capacity_limit.clone()),
    };

    // A burst would take room that is meant to stay free, or is owed to a Pod or to a Function.
    let may_burst = !simulation.displaces_replicas
        && plan.policy.min_free.is_zero()
        && allowed >= sizing.capacity;
    if may_burst {
        sizing.burst = plan.policy.burst.min(quota_count.saturating_sub(allowed));
    }

    let wanted = allowed.saturating_add(sizing.burst);
    sizing.ceiling = plan.policy.bound(&plan.function, wanted);
    sizing.limited_by = if sizing.ceiling < wanted {
        Limit::MaxScale
    } else if plan.function.min_scale > wanted {
        Limit::MinScale
    } else {
        limit
    };
    sizing
}

fn unmodelled(state: &ClusterState, plan: &Plan, replica: &PodInfo) -> Vec<String> {
    let mut names: Vec<_> = replica.placement.unmodelled.iter().map(ToString::to_string).collect();
    for kind in &state.plans.catalog.unreadable {
        if kind.affects_verdicts() {
            names.push(format!("{} (forbidden by RBAC)", kind.description()));
        }
    }
    names.extend(state.plans.fission.notes.iter().cloned());
    if let Some(tiers) = &plan.tiers {
        names.extend(tiers.problems.iter().map(ToString::to_string));
    }
    names
}

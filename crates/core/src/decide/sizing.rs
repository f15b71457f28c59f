//! The room that one Function has: its capacity or its share, and any burst.

use super::{
    bounds::Ceiling,
    ceiling::{Ceilings, ceilings},
    decisions::Decisions,
    verdict::Sizing,
};
use crate::{
    cluster::{coverage, replicas},
    fission::Replica,
    model::PodInfo,
    plan::{Limit, Plan},
    share::Share,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Report,
    /// The API server is waiting, and so are other reviews.
    Review,
}

pub fn size(decisions: &Decisions, plan: &Plan, replica: &Replica, purpose: Purpose) -> Sizing {
    let cluster = &decisions.cluster;
    let info = cluster.replica_info(plan, replica);
    let rejection = cluster.rejection(plan, replica);
    let mut capacity = cluster.capacity(plan, &info);
    let (mut room, mut limit) = (0, Limit::Rejected);
    let (mut share, mut burst) = (None, 0);

    if rejection.is_some() {
        (capacity.replicas, capacity.limit) = (0, Limit::Rejected);
    } else {
        (room, limit) = (capacity.replicas, capacity.limit.clone());
        let shares = decisions.shares.as_ref();
        if purpose == Purpose::Review
            && shares.is_some_and(|shares| shares.is_too_slow_for_review(plan))
        {
            // The next pass finds its share. Until then an edit gains it nothing.
            let stored = cluster
                .plans
                .managed_plan(&plan.owner)
                .and_then(|plan| plan.stored_ceiling(&cluster.snapshot));
            if let Some(stored) = stored.filter(|stored| *stored < room) {
                (room, limit) = (stored, Limit::FairShare);
            }
        } else {
            share = usable_share(decisions, plan, &info, room);
        }
        // The capacity stands where no rival lowers the share, or none could use what it leaves.
        let stands = |share: &Share| {
            share.count < room && (share.count >= share.alone || !decisions.claims.is_room_owed)
        };
        if let Some(share) = share.as_ref().filter(|share| !stands(share)) {
            (room, limit) = (share.count, share.limit.clone());
        }
        // A burst would take room that is meant to stay free, or is owed to a Pod or to a Function.
        if !cluster.displaces_replicas
            && plan.policy.min_free.is_zero()
            && room >= capacity.replicas
        {
            burst = plan.policy.burst.min(capacity.in_quotas().saturating_sub(room));
        }
    }

    let room = Ceiling::of_room(room.saturating_add(burst), limit);
    let Ceilings { ceiling, due, cuts } = ceilings(decisions, plan, &room, burst);
    Sizing {
        ceiling,
        due,
        cuts,
        running: replicas::running(cluster, plan),
        base_replicas_fit: rejection.is_none() && cluster.has_room_for_base(plan, &info, &capacity),
        capacity: capacity.replicas,
        capacity_limit: capacity.limit,
        accuracy: capacity.accuracy,
        on_nodes: capacity.on_nodes,
        quotas: capacity.quotas,
        share,
        burst,
        rejection,
        cannot_give_way: cluster.cannot_give_way(plan),
        unmodelled: coverage::unmodelled(cluster, plan, &info, &decisions.gaps_of_waiting),
        ready_nodes: cluster.ready_nodes.unwrap_or(0),
    }
}

/// `None` unless it shares with another Function.
fn usable_share(
    decisions: &Decisions,
    plan: &Plan,
    replica: &PodInfo,
    capacity: u32,
) -> Option<Share> {
    let Decisions { cluster, history, claims, shares, .. } = decisions;
    let mut share = shares.as_ref()?.share(cluster, history, plan, replica, capacity)?;
    // More would only stay Pending.
    if let Some(reachable) = claims.reachable.get(&plan.function.key) {
        share.count = share.count.min(capacity.max(*reachable));
    }
    // A rollout surges into room that is there, not room that is owed.
    if plan.is_rolling_out() {
        share.count = share.count.min(capacity);
    }
    Some(share)
}

//! From the room that a Function has to its ceiling. A replica ends only by a bound on this page.

use super::{
    bounds::{Bound, Ceiling, Reason},
    decisions::Decisions,
};
use crate::{
    cluster::{Cluster, replicas},
    plan::Plan,
    reclaim::{ClaimId, Cut, Cuts},
};

pub struct Ceilings {
    /// With every cut, due or not.
    pub ceiling: Ceiling,
    /// With the cuts that are due.
    pub due: Ceiling,
    /// Why they are below the running replicas.
    pub cuts: Vec<Cut>,
}

/// `room` includes `burst`.
pub fn ceilings(decisions: &Decisions, plan: &Plan, room: &Ceiling, burst: u32) -> Ceilings {
    if !plan.is_enforced() {
        let advice = room.clone().within_policy(plan);
        return Ceilings { ceiling: advice.clone(), due: advice, cuts: Vec::new() };
    }
    let cluster = &decisions.cluster;
    let running = replicas::running(cluster, plan);
    let stored = plan.stored_ceiling(&cluster.snapshot).unwrap_or(0);
    let cuts = Cuts::new(cluster, &decisions.history, &decisions.claims, plan, room.replicas);
    let nominated = replicas::nominated(cluster, plan);
    let with_nominated =
        (nominated > 0 && !cuts.has_lost_room()).then(|| stored.min(running + nominated));
    let rollout = during_rollout(cluster, plan, room.replicas - burst, running, stored);

    let own = cluster.cannot_give_way(plan).map(|_| plan.function.own_max_scale());

    let after = |counts: fn(&Cut) -> bool| {
        room.clone()
            .at_least(with_nominated, Reason::Nominated)
            .at_most(cuts.allowed_by_claims(counts), Reason::Claim)
            .at_least(cuts.staying(counts), Reason::Running)
    };
    let ceiling = after(|_| true)
        .at_most(rollout, Reason::Rollout)
        .without_borrowing(own)
        .within_policy(plan);

    // What is written now leaves out the cuts whose claims may yet pass.
    let until_due = stored.max(ceiling.replicas).max(cuts.left_by_claims(|cut| cut.due));
    let wanted = plan.deployment.as_ref().map(|deployment| deployment.replicas);
    let due = after(|cut| cut.due)
        .at_most((!cuts.are_all_due()).then_some(until_due), Reason::CutIsComing)
        .at_most(wanted.map(|wanted| wanted.max(stored).max(room.replicas)), Reason::ScalingDown)
        .at_most(rollout, Reason::Rollout)
        .without_borrowing(own)
        .within_policy(plan);

    let mut cuts = cuts.into_vec();
    cuts.extend(due.bounds.iter().filter_map(|bound| own_cut(plan, bound, running)));
    if ceiling.replicas >= running {
        cuts.clear();
    }
    Ceilings { ceiling, due, cuts }
}

/// A cut for the Function's own sake need not last, and leaves the choice of victims to the ReplicaSet.
fn own_cut(plan: &Plan, bound: &Bound, running: u32) -> Option<Cut> {
    let claim = match bound.reason {
        Reason::Rollout => ClaimId::Rollout(plan.function.key.clone()),
        Reason::MaxScale | Reason::CannotGiveWay => ClaimId::Policy,
        _ => return None,
    };
    let count = running.min(bound.from).saturating_sub(bound.to);
    (count > 0).then_some(Cut { claim, count, victims: Vec::new(), due: true })
}

/// The ceiling that leaves a rollout room to surge by one. `None` if it needs none, or none helps.
fn during_rollout(
    cluster: &Cluster,
    plan: &Plan,
    room: u32,
    running: u32,
    stored: u32,
) -> Option<u32> {
    let deployment = plan.deployment.as_ref().filter(|deployment| deployment.rolling_out)?;
    let one_lower = room.checked_sub(1)?;
    if deployment.replicas < one_lower {
        return None;
    }
    let mut pending = cluster.pods_of(&plan.owner).unplaced.iter();
    let is_blocked =
        deployment.exceeded_quota || pending.any(|pod| pod.is_unschedulable() && !pod.terminating);
    // Where more run than fit, they end one at a time, and only while the rollout waits.
    let stays = if is_blocked { running.saturating_sub(1) } else { running.min(stored) };
    Some(one_lower.max(stays).max(plan.function.floor()))
}

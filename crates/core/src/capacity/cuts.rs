//! Keeps a ceiling at the running replicas, less those that must end for a reason.

use super::{
    claims::{ClaimId, Claims, Cut},
    limit::Limit,
    plan::Plan,
    replicas,
    state::ClusterState,
};
use crate::scheduling::saturating_count;

/// A ceiling before the policy's bounds.
pub struct Level {
    pub with_all_cuts: u32,
    pub with_due_cuts: u32,
    /// `None` unless it is below what the Function has room for.
    pub limit: Option<Limit>,
    pub cuts: Vec<Cut>,
}

/// What the Function has room for.
#[derive(Clone, Copy)]
pub struct Room {
    /// Its capacity, or its share.
    pub allowed: u32,
    pub with_burst: u32,
}

pub fn level(state: &ClusterState, claims: &[&Claims], plan: &Plan, room: Room) -> Level {
    let running = replicas::running(&state.cluster, plan);
    let stored = plan.stored_ceiling(&state.cluster.snapshot).unwrap_or(0);
    let mut held_at = u32::MAX;
    let mut still_to_end = 0;
    let mut cuts = Vec::new();
    let mut for_claims = Vec::new();
    for (claim, donation) in claims.iter().flat_map(|claims| claims.donations_of(&plan.owner)) {
        let victims = donation.victims.clone();
        let count = saturating_count(victims.len());
        let cut = Cut { claim: claim.id.clone(), count, victims, due: true };
        match donation.held_at {
            Some(level) => {
                held_at = held_at.min(level);
                if count > 0 && running > level {
                    still_to_end += count.min(running - level);
                    cuts.push(cut);
                }
            }
            None => for_claims.push(Cut { due: state.history.is_due(claim), ..cut }),
        }
    }

    let kept = running.saturating_sub(still_to_end).min(held_at);
    let after_claims = kept.saturating_sub(total(&for_claims, |_| true));
    let for_nodes = room_that_is_gone(state, plan, after_claims.saturating_sub(room.with_burst));
    // Other Pods have ended for a nominated replica already.
    let mut with_nominated = room.with_burst;
    let nominated = replicas::nominated(&state.cluster, plan);
    if nominated > 0 && for_nodes.is_empty() {
        with_nominated = with_nominated.max(stored.min(running + nominated));
    }
    let after = |counts: fn(&Cut) -> bool| {
        let victims = total(&for_claims, counts);
        let remaining = kept.saturating_sub(victims);
        // Room elsewhere does not help: only a lower ceiling ends the victims.
        let most = if victims + still_to_end > 0 { remaining } else { held_at };
        with_nominated.min(most).max(remaining.saturating_sub(total(&for_nodes, counts)))
    };
    let with_all_cuts = after(|_| true);
    let mut with_due_cuts = after(|cut| cut.due);
    if for_claims.iter().chain(&for_nodes).any(|cut| !cut.due) {
        // Nothing is raised only to be cut again, unless it would end a replica too early.
        let staying = kept.saturating_sub(total(&for_claims, |cut| cut.due));
        with_due_cuts = with_due_cuts.min(stored.max(with_all_cuts).max(staying));
    }
    if let Some(deployment) = &plan.deployment {
        // The ReplicaSet is ending those beyond this already. A raise would only replace them.
        let worth_holding = stored.max(deployment.replicas);
        with_due_cuts = with_due_cuts.min(worth_holding.max(room.with_burst));
    }
    cuts.extend(for_claims.into_iter().chain(for_nodes));

    let limit = (with_all_cuts < room.with_burst).then_some(Limit::Claim);
    let mut level = Level { with_all_cuts, with_due_cuts, limit, cuts };
    if let Some(most) = during_rollout(state, plan, room.allowed, running) {
        level.lower(most, running, ClaimId::Rollout(plan.function.key.clone()), Limit::Rollout);
    }
    level
}

impl Level {
    pub fn without_cuts(value: u32) -> Self {
        Self { with_all_cuts: value, with_due_cuts: value, limit: None, cuts: Vec::new() }
    }

    /// For a reason that need not last, and leaves the choice of victims to the ReplicaSet.
    pub fn lower(&mut self, most: u32, running: u32, claim: ClaimId, limit: Limit) {
        let count = running.min(self.with_due_cuts).saturating_sub(most);
        if count > 0 {
            self.cuts.push(Cut { claim, count, victims: Vec::new(), due: true });
        }
        if most < self.with_all_cuts {
            self.with_all_cuts = most;
            self.limit = Some(limit);
        }
        self.with_due_cuts = self.with_due_cuts.min(most);
    }
}

fn total(cuts: &[Cut], counts: fn(&Cut) -> bool) -> u32 {
    cuts.iter().filter(|cut| counts(cut)).map(|cut| cut.count).sum()
}

/// A cut for each node, of at most the replicas that run `beyond_capacity`.
fn room_that_is_gone(state: &ClusterState, plan: &Plan, beyond_capacity: u32) -> Vec<Cut> {
    let mut cuts = Vec::<Cut>::new();
    if beyond_capacity == 0 {
        return cuts;
    }
    let replicas = state.overcommit().replicas_of(&state.cluster, plan);
    for pod in replicas.into_iter().take(beyond_capacity as usize) {
        let claim = ClaimId::Node(pod.node.clone().unwrap_or_default());
        if let Some(cut) = cuts.last_mut().filter(|cut| cut.claim == claim) {
            cut.count += 1;
            cut.victims.push(pod.clone());
        } else {
            let due = state.history.has_lasted(&claim);
            cuts.push(Cut { claim, count: 1, victims: vec![pod.clone()], due });
        }
    }
    cuts
}

/// The ceiling that leaves a rollout room to surge by one. `None` if it needs none, or none helps.
fn during_rollout(state: &ClusterState, plan: &Plan, allowed: u32, running: u32) -> Option<u32> {
    let deployment = plan.deployment.as_ref().filter(|deployment| deployment.rolling_out)?;
    let one_lower = allowed.checked_sub(1)?;
    if deployment.replicas < one_lower {
        return None;
    }
    let mut pending = state.cluster.pods_of(&plan.owner).unplaced.iter();
    let is_blocked =
        deployment.exceeded_quota || pending.any(|pod| pod.is_unschedulable() && !pod.terminating);
    // Where more run than fit, they end one at a time, and only while the rollout waits.
    let stays = if is_blocked {
        running.saturating_sub(1)
    } else {
        running.min(plan.stored_ceiling(&state.cluster.snapshot).unwrap_or(0))
    };
    Some(one_lower.max(stays).max(plan.function.floor()))
}

//! Replaces replicas until a Function has max(1, `MinScale`) base ones. A running Pod's class cannot
//! change, but the Pod webhook gives its successor the tier that is missing.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use super::{
    Decisions, Report,
    repairs::{Action, Repair, own_replicas},
};
use crate::{
    fission::Owner,
    model::{HashMap, Pod, Tier},
    plan::Plan,
};

/// How long the number must stay wrong before each round.
const PATIENCE: Duration = Duration::from_secs(15);
/// A round that comes this long after the last was due has another cause.
const MEMORY: Duration = Duration::from_mins(10);
/// A round takes a fifth of the ready replicas, as in Fission's own rollouts.
const ROUNDS: usize = 5;

/// Times are durations since any fixed moment.
#[derive(Default)]
pub struct Replacements {
    wrong_since: HashMap<Owner, Duration>,
    last_rounds: HashMap<Owner, Round>,
}

struct Round {
    time: Duration,
    /// The base replicas that were missing, or too many.
    error: usize,
    /// The least pause before a round that finds the number no better.
    backoff: Duration,
}

impl Replacements {
    pub(super) fn forget_old(&mut self, decisions: &Decisions, now: Duration) {
        self.wrong_since.retain(|owner, _| decisions.plans.managed_plan(owner).is_some());
        self.last_rounds.retain(|_, round| now < round.time + round.backoff + MEMORY);
    }

    pub(super) fn next(
        &mut self,
        decisions: &Decisions,
        report: &Report,
        now: Duration,
    ) -> Vec<Repair> {
        let owner = &report.plan.owner;
        let Some((error, repairs)) = next_round(decisions, report) else {
            self.wrong_since.remove(owner);
            return Vec::new();
        };
        let since = *self.wrong_since.entry(owner.clone()).or_insert(now);
        let in_vain = self.last_rounds.get(owner).filter(|last| error >= last.error);
        let is_backing_off = in_vain.is_some_and(|last| now < last.time + last.backoff);
        if now < since + PATIENCE || is_backing_off || repairs.is_empty() {
            return Vec::new();
        }
        let backoff = in_vain.map_or(PATIENCE, |last| last.backoff) * 4;
        self.last_rounds.insert(owner.clone(), Round { time: now, error, backoff });
        self.wrong_since.remove(owner);
        repairs
    }
}

/// By how many the number is wrong, and what can safely be done about it now.
fn next_round(decisions: &Decisions, report: &Report) -> Option<(usize, Vec<Repair>)> {
    let plan = &report.plan;
    let floor = plan.function.floor() as usize;
    let is_right = (report.base_replicas + report.pending_base) as usize == floor;
    // A rollout replaces them all, and a replica that would get no successor is better left.
    let deployment = plan.deployment.as_ref()?;
    let is_refused = deployment.refusal.is_some() && !deployment.exceeded_quota;
    if is_right
        || deployment.rolling_out
        || is_refused
        || report.verdict.sizing()?.rejection.is_some()
    {
        return None;
    }

    let base = plan.base_replicas(own_replicas(decisions, plan));
    let error = base.len().abs_diff(floor);
    let wrong_tier = if base.len() > floor { Tier::Base } else { Tier::Surplus };
    let mut wrong: Vec<_> =
        own_replicas(decisions, plan).filter(|pod| pod.info.tier == Some(wrong_tier)).collect();
    if error == 0 || wrong.is_empty() {
        return None;
    }
    // The last round's successors come first.
    if wrong_tier == Tier::Surplus && !base.iter().all(|pod| pod.is_ready()) {
        return Some((error, Vec::new()));
    }

    let ready = own_replicas(decisions, plan).filter(|pod| pod.is_ready()).count();
    wrong.sort_by_key(|pod| (pod.is_ready(), pod.node.is_some(), Reverse(pod.created)));
    wrong.truncate(error.min(ready.div_ceil(ROUNDS).max(1)));
    // A Pod that waits would take the room, and the Function has no replica to spare.
    let is_contested = |pod: &Pod| {
        report.replicas as usize <= floor
            && decisions.claims().any(|claim| claim.competes_for(&decisions.cluster, pod))
    };
    let repair = |pod: &&Arc<Pod>| {
        if is_contested(pod) || (pod.is_ready() && ready == 1) {
            return has_room_beside(decisions, plan, pod)
                .then(|| Repair::new(pod, Action::Release));
        }
        Some(Repair::delete(pod, "so that its successor gets the tier that is missing"))
    };
    Some((error, wrong.iter().filter_map(repair).collect()))
}

/// Whether its successor can start while it runs, without preempting it.
fn has_room_beside(decisions: &Decisions, plan: &Plan, pod: &Pod) -> bool {
    let cluster = &decisions.cluster;
    let successor = plan.replica.as_ref().map_or(&*pod.info, |replica| &replica.info);
    cluster.quotas.room_for(successor) > 0 && !cluster.room_for(successor, None, 1).is_empty()
}

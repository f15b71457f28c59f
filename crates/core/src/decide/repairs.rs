//! What is done to single replicas, so that tiers stay true and each replica gives way as its tier says.

use std::{sync::Arc, time::Duration};

use super::{Decisions, Report, replacements::Replacements};
use crate::{
    fission::Owner,
    model::{Key, Pod, Tier},
    plan::{Plan, TierProblem},
    reclaim::ClaimId,
};

/// Cluster Autoscaler then deletes the node as empty, without ending Pods below its cutoff.
const TO_BE_DELETED: &str = "ToBeDeletedByClusterAutoscaler";
/// As a `pod-template-hash`, it takes a Pod out of its ReplicaSet and leaves it in its Service.
pub const RELEASED: &str = "autofission-released";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Repair {
    pub pod: Key,
    pub action: Action,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    /// It has no tier, and a base replica is missing.
    MakeBase,
    /// It has no tier, so a scale-down is to end it first.
    EndFirst,
    /// The ReplicaSet is to make its successor while it still serves.
    Release,
    Delete {
        /// To shorten its own.
        grace_seconds: Option<u32>,
        /// It follows the Pod's name.
        why: &'static str,
    },
}

impl Repair {
    pub(super) fn new(pod: &Pod, action: Action) -> Self {
        Self { pod: pod.key.clone(), action }
    }

    pub(super) fn delete(pod: &Pod, why: &'static str) -> Self {
        Self::new(pod, Action::Delete { grace_seconds: None, why })
    }
}

/// Each but a replacement is returned again until the ledger shows its effect.
pub fn repairs(
    decisions: &Decisions,
    replacements: &mut Replacements,
    now: Duration,
) -> Vec<Repair> {
    let mut repairs = Vec::new();
    replacements.forget_old(decisions, now);
    for report in decisions.reports.iter() {
        let plan = &report.plan;
        let Some(tiers) = &plan.tiers else { continue };
        if tiers.problems.contains(&TierProblem::LabelInSelector) {
            continue;
        }
        repairs.extend(without_tier(decisions, report));
        repairs.extend(replacements.next(decisions, report, now));
        repairs.extend(in_the_way(decisions, report, tiers.surplus_grace));
    }
    for entry in &decisions.snapshot().nodes {
        let is_doomed = entry.node.taints.iter().any(|taint| taint.key == TO_BE_DELETED);
        for pod in entry.pods.of_functions.iter().filter(|pod| !pod.terminating) {
            if is_doomed && is_expendable(decisions, pod) {
                repairs.push(Repair::delete(pod, "whose node Cluster Autoscaler is deleting"));
            } else if is_released(pod) && !is_still_needed(decisions, pod) {
                repairs.push(Repair::delete(pod, "whose successor is a base replica"));
            }
        }
    }
    repairs
}

fn without_tier(decisions: &Decisions, report: &Report) -> Vec<Repair> {
    if report.untiered_replicas == 0 {
        return Vec::new();
    }
    let plan = &report.plan;
    let base = plan.base_replicas(own_replicas(decisions, plan));
    let mut repairs = Vec::new();
    for pod in
        own_replicas(decisions, plan).filter(|pod| pod.is_running() && pod.info.tier.is_none())
    {
        if base.iter().any(|base| base.key == pod.key) {
            repairs.push(Repair::new(pod, Action::MakeBase));
        } else if pod.deletion_cost >= 0 {
            repairs.push(Repair::new(pod, Action::EndFirst));
        }
    }
    repairs
}

/// The scheduler does not preempt a replica outside the surplus class, and its ReplicaSet would give
/// it the Environment's grace. A kubelet cannot shorten a grace that runs, so this must come first.
fn in_the_way(decisions: &Decisions, report: &Report, surplus_grace: u32) -> Vec<Repair> {
    let evicts = |id: &ClaimId| decisions.claims().any(|claim| claim.id == *id && claim.evicts);
    let mut repairs = Vec::new();
    for cut in report.verdict.sizing().iter().flat_map(|sizing| &sizing.cuts) {
        let is_urgent = evicts(&cut.claim);
        for victim in &cut.victims {
            let own_grace =
                victim.info.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds);
            let grace_seconds = (own_grace > Some(surplus_grace.into())).then_some(surplus_grace);
            if is_urgent || (cut.due && grace_seconds.is_some()) {
                let why = "whose room another Pod needs";
                repairs.push(Repair::new(victim, Action::Delete { grace_seconds, why }));
            }
        }
    }
    repairs
}

/// The live Pods of its Deployment's ReplicaSets.
pub(super) fn own_replicas<'a>(
    decisions: &'a Decisions,
    plan: &'a Plan,
) -> impl Iterator<Item = &'a Arc<Pod>> {
    decisions.pods(plan).filter(|pod| {
        let owners = plan.deployment.as_ref().zip(pod.info.replica_set.as_ref());
        !pod.terminating
            && owners.is_some_and(|(deployment, set)| deployment.owns_replica_set(&set.name))
    })
}

fn plan_of<'a>(decisions: &'a Decisions, pod: &Pod) -> Option<&'a Plan> {
    let owner = Owner { namespace: pod.key.namespace.clone(), uid: pod.owner.clone()? };
    decisions.plans.managed_plan(&owner)
}

fn is_expendable(decisions: &Decisions, pod: &Pod) -> bool {
    plan_of(decisions, pod)
        .is_some_and(|plan| plan.policy.burst == 0 && plan.tier_of(pod) == Some(Tier::Surplus))
}

fn is_released(pod: &Pod) -> bool {
    pod.info.replica_set.is_none()
        && pod.info.labels.find("pod-template-hash").is_some_and(|hash| hash == RELEASED)
}

/// Nothing else would ever end a released Pod, so this also holds for a Function that has opted out.
fn is_still_needed(decisions: &Decisions, released: &Pod) -> bool {
    let Some(uid) = released.owner.clone() else { return false };
    let owner = Owner { namespace: released.key.namespace.clone(), uid };
    let deployment = decisions.plans.catalog.deployment_of(&owner);
    let mut others = decisions.cluster.pods_of(&owner).iter().filter(|pod| pod.key != released.key);
    deployment.is_some_and(|deployment| deployment.replicas > 0)
        && !others.any(|pod| pod.is_ready())
}

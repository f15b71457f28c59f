//! Whom a Function's replicas end for, and what it claims itself.

use serde::Serialize;

use crate::cli::{claims::ClaimSummary, output::plural};
use autofission_core::{
    decide::{Decisions, Sizing},
    ledger::Kind,
    model::HashSet,
    plan::{Limit, Plan},
    reclaim::{self, ClaimId},
};

#[derive(Serialize)]
pub struct Cut {
    pub kind: &'static str,
    #[serde(rename = "for")]
    pub claimant: String,
    pub count: u32,
    /// Empty where the ReplicaSet chooses.
    pub victims: Vec<Victim>,
}

#[derive(Serialize)]
pub struct Victim {
    pub pod: String,
    pub node: String,
}

impl Cut {
    pub fn of(cut: &reclaim::Cut) -> Self {
        let victims = cut.victims.iter().map(|pod| Victim {
            pod: pod.key.name.to_string(),
            node: pod.node.clone().unwrap_or_default().to_string(),
        });
        Self {
            kind: cut.claim.kind(),
            claimant: cut.claim.describe(None),
            count: cut.count,
            victims: victims.collect(),
        }
    }
}

/// How the ceiling follows from the running replicas, where a claim or a rollout sets it.
pub fn arithmetic(sizing: &Sizing) -> Option<String> {
    let (running, ceiling) = (sizing.running, sizing.ceiling.replicas);
    let replicas = plural(running, "running replica");
    if sizing.cuts.is_empty() {
        let room = sizing.ceiling.room;
        return match sizing.ceiling.limited_by {
            Limit::Claim => Some(format!(
                "{ceiling} of its room for {room}: the rest is kept for a claim, for which \
                 replicas are ending"
            )),
            Limit::Rollout => {
                Some(format!("{ceiling} of its room for {room}, so that its rollout can surge"))
            }
            _ => None,
        };
    }
    let count: u32 = sizing.cuts.iter().map(|cut| cut.count).sum();
    let left = running.saturating_sub(count);
    let mut text = format!("{count} of {replicas}, which leaves {left}");
    if left < ceiling {
        text = format!("{text}, but the ceiling is never below max(1, MinScale)");
    }
    Some(text)
}

/// Those of its Pods, of its Deployment on a quota, and for its fair share.
pub fn own_claims(decisions: &Decisions, plan: &Plan) -> Vec<ClaimSummary> {
    let pods: HashSet<_> = decisions.pods(plan).map(|pod| &pod.key).collect();
    let is_own = |id: &ClaimId| match id {
        ClaimId::Pod(key) => pods.contains(key),
        ClaimId::Quota(kind, key) => {
            *kind == Kind::Deployment && plan.deployment.as_ref().is_some_and(|own| own.key == *key)
        }
        ClaimId::FairShare(key) => *key == plan.function.key,
        ClaimId::Rollout(_) | ClaimId::Node(_) | ClaimId::Policy => false,
    };
    decisions.claims().filter(|claim| is_own(&claim.id)).map(ClaimSummary::of).collect()
}

//! Claims, as `status` and `explain` both give them.

use serde::Serialize;

use super::output::plural;
use autofission_core::reclaim::{Claim, ClaimState};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimSummary {
    pub kind: &'static str,
    #[serde(rename = "for")]
    pub claimant: String,
    pub first_replica: bool,
    pub state: &'static str,
    pub node: Option<String>,
    /// The replicas that a cut is to end for it.
    pub victims: usize,
    /// The state, in words.
    pub message: String,
}

impl ClaimSummary {
    pub fn of(claim: &Claim) -> Self {
        Self {
            kind: claim.id.kind(),
            claimant: claim.id.describe(None),
            first_replica: claim.first_replica,
            state: claim.state.name(),
            node: claim.node.as_ref().map(ToString::to_string),
            victims: claim.victims().count(),
            message: outcome(claim),
        }
    }
}

fn outcome(claim: &Claim) -> String {
    let place = match &claim.node {
        Some(node) => format!(" on node {node}"),
        None => String::new(),
    };
    let victims = claim.victims().count();
    match claim.state {
        ClaimState::Served if victims == 0 => format!("it has room{place}"),
        ClaimState::Served => {
            format!("a cut ends {}, and it then has room{place}", plural(victims, "replica"))
        }
        ClaimState::Preempting => format!("the scheduler can preempt replicas{place} for it"),
        ClaimState::Unservable => "no cut would let it start, so none is made".to_owned(),
        ClaimState::Suspended => "a cut did not let it start, and was undone".to_owned(),
        ClaimState::Deferred => "it waits until earlier claims are served".to_owned(),
    }
}

/// Such as `2 served, 1 unservable. Cuts end 3 replicas for them.`
pub fn count_by_state(claims: &[ClaimSummary]) -> String {
    let mut counts = Vec::new();
    for state in ClaimState::ALL.map(ClaimState::name) {
        let count = claims.iter().filter(|claim| claim.state == state).count();
        if count > 0 {
            counts.push(format!("{count} {state}"));
        }
    }
    let counts = counts.join(", ");
    match claims.iter().map(|claim| claim.victims).sum::<usize>() {
        0 => format!("{counts}."),
        victims => format!("{counts}. Cuts end {} for them.", plural(victims, "replica")),
    }
}

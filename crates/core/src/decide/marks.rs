//! The `pod-deletion-cost` that makes a ReplicaSet end a cut's victims, and no other Pod.

use serde_json::{Value, json};

use crate::{
    decide::{Decisions, Report},
    model::{DELETION_COST, Key},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marks {
    pub function: Key,
    /// The victims whose cost is still above `cost`, sorted.
    pub pods: Vec<Key>,
    /// Below 0, which a Pod without the annotation has, and below that of the Function's other Pods.
    pub cost: i32,
}

impl Marks {
    /// `None` if every victim of a due cut is marked already.
    pub fn new(decisions: &Decisions, report: &Report) -> Option<Self> {
        let due_cuts = report.verdict.sizing()?.cuts.iter().filter(|cut| cut.due);
        let mut victims: Vec<_> = due_cuts.flat_map(|cut| &cut.victims).collect();
        if victims.is_empty() {
            return None;
        }
        victims.sort_by_key(|victim| &victim.key);

        let mut lowest_other = 0;
        for pod in decisions.pods(&report.plan).filter(|pod| !pod.terminating) {
            if victims.binary_search_by_key(&&pod.key, |victim| &victim.key).is_err() {
                lowest_other = pod.deletion_cost.min(lowest_other);
            }
        }
        let cost = lowest_other.saturating_sub(1);
        let unmarked = victims.iter().filter(|victim| victim.deletion_cost > cost);
        let pods: Vec<_> = unmarked.map(|victim| victim.key.clone()).collect();
        if pods.is_empty() {
            return None;
        }
        Some(Self { function: report.plan.function.key.clone(), pods, cost })
    }

    /// Whether sending these leaves nothing of `other` to send.
    pub fn includes(&self, other: &Self) -> bool {
        self.cost <= other.cost && other.pods.iter().all(|pod| self.pods.binary_search(pod).is_ok())
    }

    /// A merge patch for each of the Pods.
    pub fn body(&self) -> Value {
        json!({"metadata": {"annotations": {DELETION_COST: self.cost.to_string()}}})
    }
}

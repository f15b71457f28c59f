//! Whether a Pod's own scheduler is at work. No object says so, but bound Pods show it.

use std::cell::OnceCell;

use crate::{
    ledger::Snapshot,
    model::{HashSet, Name, Pod},
};

/// In seconds. A scheduler that runs has bound a Pod or turned it down by then.
const PATIENCE: u32 = 60;

pub struct OtherSchedulers<'a> {
    snapshot: &'a Snapshot,
    evidence: OnceCell<Evidence<'a>>,
}

#[derive(Default)]
struct Evidence<'a> {
    with_bound_pods: HashSet<&'a Name>,
    /// When the newest Pod was created. It stands in for a clock, which a dump does not have.
    now: u32,
}

impl<'a> OtherSchedulers<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, evidence: OnceCell::new() }
    }

    /// Whether the Pod waits for a scheduler that does not seem to run.
    pub fn neglect(&self, pod: &Pod) -> bool {
        let Some(scheduler) = &pod.info.placement.scheduler else { return false };
        if pod.is_unschedulable() {
            return false;
        }
        let evidence = self.evidence.get_or_init(|| self.gather());
        // A Pod from a manifest has no age.
        let is_overdue = pod.created > 0 && evidence.now.saturating_sub(pod.created) > PATIENCE;
        is_overdue || !evidence.with_bound_pods.contains(scheduler)
    }

    fn gather(&self) -> Evidence<'a> {
        let mut evidence = Evidence::default();
        for pod in self.snapshot.pods() {
            evidence.now = evidence.now.max(pod.created);
            if pod.node.is_some() {
                evidence.with_bound_pods.extend(&pod.info.placement.scheduler);
            }
        }
        evidence
    }
}

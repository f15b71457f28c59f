//! The base replicas that this server has admitted, and that the ledger does not show yet.
//!
//! A Pod has neither a name nor a uid at admission, so each is known by its `pod-deletion-cost`.
//! Times are durations since any fixed moment.

use std::time::Duration;

use crate::model::{Name, Pod};

/// A base replica's `pod-deletion-cost` is from this up to twice this.
pub const BASE_DELETION_COST: i32 = 1_000_000_000;
/// A Pod that has not appeared by then was refused by a later step of admission.
const MEMORY: Duration = Duration::from_secs(5);

pub struct BaseAdmissions {
    unconfirmed: Vec<Admission>,
    /// The ReplicaSets for which a review has waited in vain, and when.
    timeouts: Vec<(Name, Duration)>,
    sequence: u32,
}

struct Admission {
    replica_set: Name,
    deletion_cost: i32,
    time: Duration,
}

impl BaseAdmissions {
    /// Servers need different seeds, so that none takes another's Pod for its own.
    pub fn new(seed: u32) -> Self {
        Self { unconfirmed: Vec::new(), timeouts: Vec::new(), sequence: seed }
    }

    /// From now on the ledger counts this Pod.
    pub fn confirm(&mut self, pod: &Pod) {
        if let Some(replica_set) = &pod.info.replica_set {
            self.unconfirmed.retain(|admission| !admission.is(&replica_set.uid, pod.deletion_cost));
        }
    }

    pub(super) fn expire(&mut self, now: Duration) {
        self.unconfirmed.retain(|admission| now < admission.time + MEMORY);
        self.timeouts.retain(|(_, time)| now < *time + MEMORY);
    }

    /// Returns the Pod's `pod-deletion-cost`.
    pub(super) fn admit(&mut self, replica_set: &Name, now: Duration) -> i32 {
        self.sequence = self.sequence.wrapping_add(1);
        let offset = self.sequence.cast_signed().rem_euclid(BASE_DELETION_COST);
        let deletion_cost = BASE_DELETION_COST + offset;
        self.unconfirmed.push(Admission {
            replica_set: replica_set.clone(),
            deletion_cost,
            time: now,
        });
        deletion_cost
    }

    pub(super) fn count(&self, replica_set: &Name) -> usize {
        self.unconfirmed.iter().filter(|admission| admission.replica_set == *replica_set).count()
    }

    pub(super) fn contains(&self, replica_set: &Name, deletion_cost: i32) -> bool {
        self.unconfirmed.iter().any(|admission| admission.is(replica_set, deletion_cost))
    }

    /// Drops the ReplicaSet's admissions up to a time.
    pub(super) fn forget(&mut self, replica_set: &Name, until: Duration) {
        self.unconfirmed
            .retain(|admission| admission.replica_set != *replica_set || admission.time > until);
    }

    pub(super) fn record_timeout(&mut self, replica_set: &Name, now: Duration) {
        if !self.has_timed_out(replica_set) {
            self.timeouts.push((replica_set.clone(), now));
        }
    }

    pub(super) fn has_timed_out(&self, replica_set: &Name) -> bool {
        self.timeouts.iter().any(|(uid, _)| uid == replica_set)
    }
}

impl Admission {
    fn is(&self, replica_set: &Name, deletion_cost: i32) -> bool {
        self.deletion_cost == deletion_cost && self.replica_set == *replica_set
    }
}

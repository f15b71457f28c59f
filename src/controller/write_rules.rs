//! When a change is worth a write.
//!
//! Each write resets Fission's idle timer and can make a user's update conflict. Below the running
//! replicas it also kills Pods.

use std::time::Duration;

/// The least time between two writes to one Function.
pub const MIN_WRITE_INTERVAL: Duration = Duration::from_secs(2);
/// The same before a cut, for which a request may be waiting. Fission needs a tenth of a second to
/// follow the last write.
pub const MIN_CUT_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy)]
pub struct Pacing {
    /// How long a claim must last before its cut is due.
    pub yield_after: Duration,
    pub settle: Duration,
}

/// In the order of urgency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// A cut below the running replicas.
    CutBelowReplicas,
    /// A cut that drops only Pending replicas.
    DropsPending,
    /// The first raise after a cut below the running replicas.
    RaiseAfterCut,
    /// The replicas are at or near the limit.
    NearLimit,
    /// The Function is new, or its owner changed it.
    NewOrEdited,
    Large,
    Minor,
}

/// A Function's `MaxScale` as it is and as it should be.
#[derive(Debug, Clone, Copy, Default)]
pub struct Change {
    pub stored: u32,
    pub wanted: u32,
    pub running: u32,
    pub pending: u32,
    pub new_or_edited: bool,
    /// Whether `stored` was written as a cut below the running replicas.
    pub after_cut: bool,
}

impl Urgency {
    pub fn of(change: Change) -> Self {
        let stored = u64::from(change.stored);
        let wanted = u64::from(change.wanted);
        let running = u64::from(change.running);
        let lower = stored.min(wanted);
        let step = stored.abs_diff(wanted);
        if wanted < stored.min(running) {
            Self::CutBelowReplicas
        } else if wanted < stored.min(running + u64::from(change.pending)) {
            Self::DropsPending
        } else if wanted > stored && change.after_cut {
            Self::RaiseAfterCut
        } else if step > 0 && (running >= lower || (running >= 2 && running * 5 >= lower * 4)) {
            Self::NearLimit
        } else if change.new_or_edited {
            Self::NewOrEdited
        } else if step >= 3 && step * 5 > stored {
            Self::Large
        } else {
            Self::Minor
        }
    }

    /// The least time since the last write to the same Function.
    pub fn min_interval(self) -> Duration {
        if self == Self::CutBelowReplicas { MIN_CUT_INTERVAL } else { MIN_WRITE_INTERVAL }
    }
}

impl Pacing {
    /// Between minor writes. Twice the idle timeout leaves a Function time to scale to zero.
    pub fn between_minor_writes(self, idle_seconds: u32) -> Duration {
        let idle = Duration::from_secs(u64::from(idle_seconds) * 2);
        if self.settle.is_zero() { Duration::ZERO } else { self.settle.max(idle) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_row_decides() {
        for (stored, wanted, running, new_or_edited, urgency) in [
            (10, 7, 8, true, Urgency::CutBelowReplicas),
            (10, 8, 8, false, Urgency::NearLimit),
            (10, 11, 12, false, Urgency::NearLimit),
            (10, 11, 8, false, Urgency::NearLimit),
            (10, 11, 7, false, Urgency::Minor),
            (1, 2, 1, false, Urgency::NearLimit),
            (2, 3, 1, false, Urgency::Minor),
            (10, 11, 0, true, Urgency::NewOrEdited),
            (10, 13, 0, false, Urgency::Large),
            (15, 12, 0, false, Urgency::Minor),
            (4, 2, 0, false, Urgency::Minor),
            (10, 10, 10, false, Urgency::Minor),
        ] {
            let change = Change { stored, wanted, running, new_or_edited, ..Change::default() };
            assert_eq!(Urgency::of(change), urgency, "{change:?}");
        }
    }

    #[test]
    fn only_a_cut_into_the_pending_replicas_drops_any() {
        for (wanted, urgency) in
            [(18, Urgency::DropsPending), (19, Urgency::Minor), (21, Urgency::Minor)]
        {
            let change =
                Change { stored: 20, wanted, running: 2, pending: 17, ..Change::default() };
            assert_eq!(Urgency::of(change), urgency, "{change:?}");
        }
    }
}

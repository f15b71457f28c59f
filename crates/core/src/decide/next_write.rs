//! When a change is worth a write.
//!
//! Each write resets Fission's idle timer and can make a user's update conflict. Below the running
//! replicas it also kills Pods.

use std::{ops::Add, time::Duration};

use super::report::Report;
use crate::plan::WriteTo;

/// The least time between two writes to one Function.
pub const MIN_WRITE_INTERVAL: Duration = Duration::from_secs(2);
/// The same before a cut, for which a request may be waiting. Fission needs a tenth of a second to
/// follow the last write.
const MIN_CUT_INTERVAL: Duration = Duration::from_millis(200);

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

/// A ceiling as it is stored, and as it should be.
#[derive(Debug, Clone, Copy, Default)]
pub struct Change {
    pub stored: u32,
    pub wanted: u32,
    pub running: u32,
    pub pending: u32,
    pub annotations_differ: bool,
    /// Whether a cut is planned that is not due yet.
    pub cut_is_coming: bool,
    /// Whether someone else has overwritten it, so that only the user's bound is in force.
    pub was_reset: bool,
    /// The pause between minor writes.
    pub settle: Duration,
}

/// What is remembered of the writes to one object. `T` is a point in time.
#[derive(Debug, Clone, Copy)]
pub struct WriteLog<T> {
    pub last_attempt: Option<T>,
    pub last_minor: Option<T>,
    pub not_before: Option<T>,
    pub new_or_edited: bool,
    /// Whether the ceiling has not been raised since a cut below the running replicas.
    pub after_cut: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next<T> {
    Nothing,
    WaitUntil(T),
    Write(Urgency),
}

pub fn next_write<T>(change: Change, log: &WriteLog<T>, now: T) -> Next<T>
where
    T: Copy + Ord + Add<Duration, Output = T>,
{
    // Annotations wait with a cut that is not due, so that a claim that passes costs no write.
    let annotations_wait = change.cut_is_coming && !log.new_or_edited;
    if change.wanted == change.stored && (!change.annotations_differ || annotations_wait) {
        return Next::Nothing;
    }
    let urgency = Urgency::of(change, log);
    let is_pressing = urgency == Urgency::CutBelowReplicas || change.was_reset;
    let interval = if is_pressing { MIN_CUT_INTERVAL } else { MIN_WRITE_INTERVAL };
    let mut earliest = log.last_attempt.map(|last| last + interval).max(log.not_before);
    if urgency == Urgency::Minor {
        earliest = earliest.max(log.last_minor.map(|last| last + change.settle));
    }
    match earliest {
        Some(time) if time > now => Next::WaitUntil(time),
        _ => Next::Write(urgency),
    }
}

impl Change {
    /// `None` without a verdict. `settle` is the flag's value.
    pub fn of(report: &Report, stored: u32, settle: Duration) -> Option<Self> {
        let (plan, sizing) = (&report.plan, report.verdict.sizing()?);
        // Twice the idle timeout leaves a Function time to scale to zero. A write to the HPA leaves
        // that timer alone.
        let idle = Duration::from_secs(u64::from(plan.function.idle_seconds) * 2);
        let minds_idle = plan.write_to == WriteTo::Function && !settle.is_zero();
        Some(Self {
            stored,
            wanted: if plan.policy.soft { stored } else { sizing.due.replicas },
            running: report.replicas,
            pending: report.pending,
            cut_is_coming: sizing.due.replicas > sizing.ceiling.replicas,
            settle: if minds_idle { settle.max(idle) } else { settle },
            ..Self::default()
        })
    }

    pub fn cuts_below_replicas(self) -> bool {
        self.wanted < self.stored.min(self.running)
    }
}

impl<T: Copy> WriteLog<T> {
    pub fn new(new_or_edited: bool) -> Self {
        Self {
            last_attempt: None,
            last_minor: None,
            not_before: None,
            new_or_edited,
            after_cut: false,
        }
    }

    pub fn record(&mut self, urgency: Urgency, raised: bool, now: T) {
        self.last_attempt = Some(now);
        self.new_or_edited = false;
        self.after_cut = urgency == Urgency::CutBelowReplicas || (self.after_cut && !raised);
        if urgency == Urgency::Minor {
            self.last_minor = Some(now);
        }
    }
}

impl Urgency {
    fn of<T>(change: Change, log: &WriteLog<T>) -> Self {
        let stored = u64::from(change.stored);
        let wanted = u64::from(change.wanted);
        let running = u64::from(change.running);
        let lower = stored.min(wanted);
        let step = stored.abs_diff(wanted);
        if change.cuts_below_replicas() {
            Self::CutBelowReplicas
        } else if wanted < stored.min(running + u64::from(change.pending)) {
            Self::DropsPending
        } else if wanted > stored && log.after_cut {
            Self::RaiseAfterCut
        } else if step > 0 && (running >= lower || (running >= 2 && running * 5 >= lower * 4)) {
            Self::NearLimit
        } else if log.new_or_edited {
            Self::NewOrEdited
        } else if step >= 3 && step * 5 > stored {
            Self::Large
        } else {
            Self::Minor
        }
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
            let change = Change { stored, wanted, running, ..Change::default() };
            assert_eq!(
                Urgency::of(change, &WriteLog::<Duration>::new(new_or_edited)),
                urgency,
                "{change:?}"
            );
        }
    }

    #[test]
    fn only_a_cut_into_the_pending_replicas_drops_any() {
        for (wanted, urgency) in
            [(18, Urgency::DropsPending), (19, Urgency::Minor), (21, Urgency::Minor)]
        {
            let change =
                Change { stored: 20, wanted, running: 2, pending: 17, ..Change::default() };
            assert_eq!(
                Urgency::of(change, &WriteLog::<Duration>::new(false)),
                urgency,
                "{change:?}"
            );
        }
    }
}

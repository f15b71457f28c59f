//! When a change is worth a write.
//!
//! Each write resets Fission's idle timer and can make a user's update conflict. Below the running
//! replicas it also kills Pods.

use std::time::{Duration, Instant};

/// The least time between two writes to one Function.
pub const MIN_WRITE_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub struct Pacing {
    pub yield_after: Duration,
    pub settle: Duration,
}

/// In the order of urgency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// A cut below the running replicas.
    CutBelowReplicas,
    /// The replicas are at or near the limit.
    NearLimit,
    /// The Function is new, or its owner changed it.
    NewOrEdited,
    Large,
    Minor,
}

impl Urgency {
    pub fn of(stored: u32, wanted: u32, replicas: u32, new_or_edited: bool) -> Self {
        let stored = u64::from(stored);
        let wanted = u64::from(wanted);
        let replicas = u64::from(replicas);
        let lower = stored.min(wanted);
        let step = stored.abs_diff(wanted);
        if wanted < stored.min(replicas) {
            Self::CutBelowReplicas
        } else if step > 0 && (replicas >= lower || (replicas >= 2 && replicas * 5 >= lower * 4)) {
            Self::NearLimit
        } else if new_or_edited {
            Self::NewOrEdited
        } else if step >= 3 && step * 5 > stored {
            Self::Large
        } else {
            Self::Minor
        }
    }
}

impl Pacing {
    /// Between minor writes. Twice the idle timeout leaves a Function time to scale to zero.
    pub fn between_minor_writes(self, idle_seconds: u32) -> Duration {
        let idle = Duration::from_secs(u64::from(idle_seconds) * 2);
        if self.settle.is_zero() { Duration::ZERO } else { self.settle.max(idle) }
    }
}

/// For each level, since when the ceiling has been at most that. Levels fall along the list.
///
/// So a wavering ceiling cannot put a cut off for ever, and a short Job cannot deepen a long cut.
#[derive(Debug, Default)]
pub struct PendingCuts(Vec<(u32, Instant)>);

impl PendingCuts {
    pub fn observe(&mut self, ceiling: u32, now: Instant) {
        let deeper = self.0.partition_point(|(level, _)| *level > ceiling);
        let since = self.0.get(deeper).map_or(now, |(_, since)| *since);
        self.0.truncate(deeper);
        self.0.push((ceiling, since));
    }

    /// The deepest cut below `stored` that has lasted, or else the first that will have, and when.
    pub fn next(&self, stored: u32, wait: Duration, now: Instant) -> Option<(u32, Instant)> {
        let below_stored = self.0.iter().filter(|(level, _)| *level < stored);
        let mut cuts = below_stored.map(|(level, since)| (*level, *since + wait));
        let deepest_due = cuts.clone().rfind(|(_, due)| *due <= now);
        deepest_due.or_else(|| cuts.next())
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_row_decides() {
        for (stored, wanted, replicas, new_or_edited, urgency) in [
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
            assert_eq!(
                Urgency::of(stored, wanted, replicas, new_or_edited),
                urgency,
                "{stored} to {wanted}"
            );
        }
    }

    #[test]
    fn each_level_of_a_cut_must_last_on_its_own() {
        let start = Instant::now();
        let wait = Duration::from_secs(15);
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut cuts = PendingCuts::default();
        for (second, ceiling) in [(0, 7), (5, 8), (10, 3)] {
            cuts.observe(ceiling, at(second));
        }
        assert_eq!(cuts.next(10, wait, at(10)), Some((8, at(15))));
        assert_eq!(cuts.next(10, wait, at(16)), Some((8, at(15))));
        assert_eq!(cuts.next(8, wait, at(16)), Some((3, at(25))));
        assert_eq!(cuts.next(10, wait, at(25)), Some((3, at(25))));
    }
}

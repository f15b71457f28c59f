//! A verdict beside the scheduler's counts, and how far apart they may be.

use std::collections::BTreeSet;

#[derive(Debug)]
pub struct Comparison {
    #[expect(dead_code, reason = "printed with a failure")]
    pub seed: u64,
    pub capacity: u64,
    pub accuracy: String,
    /// For each run of the scheduler.
    pub placed: Vec<u64>,
    pub features: BTreeSet<&'static str>,
}

#[derive(Debug, Clone, Copy)]
pub enum Tolerance {
    /// Within one replica or 5%, as 95% of the estimates must be.
    Close,
    /// Within two replicas or 20%, as all must be.
    Acceptable,
}

impl Tolerance {
    fn allows(self, count: u64, placed: u64) -> bool {
        let difference = count.abs_diff(placed);
        match self {
            Self::Close => difference <= 1 || difference * 20 <= placed,
            Self::Acceptable => difference <= 2 || difference * 5 <= placed,
        }
    }
}

impl Comparison {
    pub fn is_estimate(&self) -> bool {
        self.accuracy == "estimated"
    }

    pub fn error(&self) -> i64 {
        self.capacity.cast_signed() - self.placed[0].cast_signed()
    }

    /// For a verdict that is no estimate.
    pub fn keeps_its_promise(&self) -> bool {
        self.error() == 0 || (self.accuracy == "lowest-possible" && self.error() < 0)
    }

    pub fn first_run_is(&self, tolerance: Tolerance) -> bool {
        tolerance.allows(self.capacity, self.placed[0])
    }

    /// Where the scheduler's own runs differ by more than the tolerance, their range is the standard.
    pub fn is(&self, tolerance: Tolerance) -> bool {
        let lowest = *self.placed.iter().min().unwrap();
        let highest = *self.placed.iter().max().unwrap();
        if tolerance.allows(highest, lowest) {
            return self.first_run_is(tolerance);
        }
        tolerance.allows(self.capacity, self.capacity.clamp(lowest, highest))
    }
}

//! A verdict beside the scheduler's count, and how far apart they may be.

use std::collections::BTreeSet;

#[derive(Debug)]
pub struct Comparison {
    #[expect(dead_code, reason = "printed with a failure")]
    pub seed: u64,
    pub capacity: u64,
    pub accuracy: String,
    pub placed: u64,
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
    pub fn allows(self, count: u64, placed: u64) -> bool {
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
        self.capacity.cast_signed() - self.placed.cast_signed()
    }

    /// For a verdict that is no estimate.
    pub fn keeps_its_promise(&self) -> bool {
        self.error() == 0 || (self.accuracy == "lowest-possible" && self.error() < 0)
    }

    pub fn is(&self, tolerance: Tolerance) -> bool {
        tolerance.allows(self.capacity, self.placed)
    }
}

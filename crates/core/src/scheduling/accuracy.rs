//! How a count relates to what the scheduler will place.

/// A count made of several is as accurate as the greatest of theirs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Accuracy {
    Exact,
    /// No order of scheduling places fewer, and another may place more.
    LowestPossible,
    /// One likely order was followed. The scheduler may place more or fewer.
    Estimated,
}

impl Accuracy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::LowestPossible => "lowest-possible",
            Self::Estimated => "estimated",
        }
    }

    pub fn is_order_dependent(self) -> bool {
        self != Self::Exact
    }
}

//! What keeps a capacity or a ceiling from being higher.

use std::fmt;

use crate::model::{Key, Name, printable};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Limit {
    Resource(Name),
    Placement,
    Quota(Key),
    FairShare,
    /// Replicas end for a claim, or their room is kept for it.
    Claim,
    Rollout,
    MaxScale,
    MinScale,
    Rejected,
    /// It stays within its own `MaxScale`.
    CannotGiveWay,
}

/// As in the `limited-by` annotation.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(name) => f.write_str(&printable(name)),
            Self::Placement => f.write_str("placement"),
            Self::Quota(key) => write!(f, "quota/{}", printable(&key.name)),
            Self::FairShare => f.write_str("fair-share"),
            Self::Claim => f.write_str("claim"),
            Self::Rollout => f.write_str("rollout"),
            Self::MaxScale => f.write_str("max-scale"),
            Self::MinScale => f.write_str("min-scale"),
            Self::Rejected => f.write_str("rejected"),
            Self::CannotGiveWay => f.write_str("cannot-give-way"),
        }
    }
}

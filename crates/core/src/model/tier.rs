//! Whether a replica keeps its room, or only borrows it.

use super::meta::Labels;

pub const TIER_LABEL: &str = "autoscaling.fission.io/tier";
/// On a replica that got no tier because one with a tier was refused. Its value is the refusal.
pub const REFUSED: &str = "autoscaling.fission.io/refused";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tier {
    /// One of the first max(1, `MinScale`) Pods of a Function's ReplicaSet.
    Base,
    Surplus,
}

impl Tier {
    pub fn from_labels(labels: &Labels) -> Option<Self> {
        match &**labels.find(TIER_LABEL)? {
            "base" => Some(Self::Base),
            "surplus" => Some(Self::Surplus),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Base => "base",
            Self::Surplus => "surplus",
        }
    }
}

//! A ceiling with its reasons, or why there is none.

use std::fmt;

use super::{QuotaRoom, fair_share::Share};
use crate::{
    fission::{Refusal, annotation, describe},
    ledger::Staleness,
    model::{Key, Name},
};

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Sized(Box<Sizing>),
    Refused(Vec<Refusal>),
    Unknown(Unknown),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Sizing {
    pub capacity: u32,
    pub ceiling: u32,
    /// What limits the ceiling.
    pub limited_by: Limit,
    /// What limits the capacity, before any policy.
    pub capacity_limit: Limit,
    /// Whether another order of scheduling could place more.
    pub order_dependent: bool,
    /// What the nodes would hold without quotas.
    pub on_nodes: u32,
    pub quotas: Vec<QuotaRoom>,
    pub share: Option<Share>,
    /// The part of the policy's `burst` that counts now.
    pub burst: u32,
    /// Why the API server would not accept the replica.
    pub rejection: Option<String>,
    pub unmodelled: Vec<String>,
    pub ready_nodes: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Limit {
    Resource(Name),
    Placement,
    Quota(Key),
    FairShare,
    MaxScale,
    MinScale,
    Rejected,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unknown {
    #[error(transparent)]
    Staleness(Staleness),
    #[error("no node is Ready and uncordoned")]
    NoReadyNode,
    #[error("Environment {} does not exist: create it, or correct spec.environment", .0.name)]
    NoEnvironment(Key),
    #[error("{1} of Environment {name} cannot be read: correct that field", name = .0.name)]
    BrokenEnvironment(Key, String),
    #[error(
        "a Pod has {found} instead of PriorityClass {wanted}: set it in Fission's runtimePodSpec \
         and recreate the Deployment, or drop --runtime-priority-class"
    )]
    PriorityClass { wanted: Name, found: String },
}

impl Sizing {
    /// The annotations that publish this calculation.
    pub fn annotations(&self) -> [(&'static str, String); 3] {
        [
            (annotation::CALCULATED, self.ceiling.to_string()),
            (annotation::READY_NODES, self.ready_nodes.to_string()),
            (annotation::LIMITED_BY, self.limited_by.to_string()),
        ]
    }
}

impl Verdict {
    pub fn sizing(&self) -> Option<&Sizing> {
        match self {
            Self::Sized(sizing) => Some(sizing),
            _ => None,
        }
    }

    /// Why there is no ceiling.
    pub fn problem(&self) -> Option<String> {
        match self {
            Self::Sized(_) => None,
            Self::Refused(refusals) => Some(describe(refusals)),
            Self::Unknown(unknown) => Some(unknown.to_string()),
        }
    }
}

/// As in the `limited-by` annotation.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(name) => f.write_str(name),
            Self::Placement => f.write_str("placement"),
            Self::Quota(key) => write!(f, "quota/{}", key.name),
            Self::FairShare => f.write_str("fair-share"),
            Self::MaxScale => f.write_str("max-scale"),
            Self::MinScale => f.write_str("min-scale"),
            Self::Rejected => f.write_str("rejected"),
        }
    }
}

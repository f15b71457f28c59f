//! A ceiling with its reasons, or why there is none.

use super::bounds::Ceiling;
use crate::{
    cluster::QuotaFit,
    fission::{Refusal, annotation, describe},
    plan::{CannotGiveWay, Limit, Unknown},
    reclaim::Cut,
    scheduling::Accuracy,
    share::Share,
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
    /// With every cut, due or not.
    pub ceiling: Ceiling,
    /// With the cuts that are due: what is to be written now.
    pub due: Ceiling,
    /// Its bound, non-terminating replicas, without those by which a rollout surges.
    pub running: u32,
    /// Why the ceiling is below the running replicas.
    pub cuts: Vec<Cut>,
    /// What limits the capacity, before any policy.
    pub capacity_limit: Limit,
    /// Of `on_nodes`.
    pub accuracy: Accuracy,
    /// What the nodes would hold without quotas.
    pub on_nodes: u32,
    /// Whether max(1, `MinScale`) replicas fit, at once or by preempting others' surplus.
    pub base_replicas_fit: bool,
    pub quotas: Vec<QuotaFit>,
    pub share: Option<Share>,
    /// The part of the policy's `burst` that counts now.
    pub burst: u32,
    /// Why the API server would not accept the replica.
    pub rejection: Option<String>,
    pub cannot_give_way: Option<CannotGiveWay>,
    pub unmodelled: Vec<String>,
    pub ready_nodes: u32,
}

impl Sizing {
    /// The annotations that publish one of its ceilings.
    pub fn annotations(&self, ceiling: &Ceiling) -> [(&'static str, String); 3] {
        [
            (annotation::CALCULATED, ceiling.replicas.to_string()),
            (annotation::READY_NODES, self.ready_nodes.to_string()),
            (annotation::LIMITED_BY, ceiling.limited_by.to_string()),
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

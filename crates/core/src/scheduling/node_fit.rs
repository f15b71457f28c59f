//! How many replicas one node holds, and why no more.

use std::fmt;

use crate::{fission::LARGEST_SCALE, model::Node};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NodeFit {
    pub count: u32,
    pub limit: FitLimit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FitLimit {
    /// A resource runs out. It is given by its position among the Pod's requests.
    Resource(usize),
    /// Replicas exclude each other, as by a host port or by anti-affinity.
    OtherReplicas,
    /// A filter rejects the node.
    Rejected(&'static NodeReason),
}

/// Why a filter rejects a node. Each is a `static` beside its filter.
pub struct NodeReason {
    /// For the node's row in `explain`.
    pub describe: fn(&Node) -> String,
    /// What `explain` advises. `{nodes}` stands for the nodes that are rejected.
    pub remedy: &'static str,
    /// `explain` gives the remedy of least effort first.
    pub effort: u8,
    /// Whether replicas that run on the node count beside the room on others, even though no node
    /// has changed under them.
    pub keeps_running_replicas: bool,
}

impl NodeFit {
    pub const ONE_REPLICA: Self = Self { count: 1, limit: FitLimit::OtherReplicas };

    pub fn none(limit: FitLimit) -> Self {
        Self { count: 0, limit }
    }

    /// Whether no filter rejects the node. It may still be full.
    pub fn is_feasible(self) -> bool {
        !matches!(self.limit, FitLimit::Rejected(_))
    }

    /// Whether a new replica can go there, unless another is there first.
    pub fn is_usable(self) -> bool {
        match self.limit {
            FitLimit::Resource(_) => self.count > 0,
            FitLimit::OtherReplicas => true,
            FitLimit::Rejected(_) => false,
        }
    }
}

impl PartialEq for NodeReason {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for NodeReason {}

impl fmt::Debug for NodeReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeReason").field("remedy", &self.remedy).finish_non_exhaustive()
    }
}

/// The nearest count that Fission can store.
pub fn saturating_count<N: TryInto<u32> + Default + PartialOrd>(number: N) -> u32 {
    if number < N::default() {
        return 0;
    }
    number.try_into().unwrap_or(u32::MAX).min(LARGEST_SCALE)
}

//! A Function as fair sharing sees it.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use crate::{
    model::{Key, Name, PodInfo, Tier},
    plan::Limit,
    scheduling::filter_set::{NodeFilters, PodFilters},
};

/// Functions that have one share together: those of a namespace, or else all.
pub struct Group {
    pub namespace: Option<Name>,
    pub weight: u32,
}

pub struct Participant {
    pub key: Key,
    pub replica: PodInfo,
    /// Where its replicas can go while no other participant's are anywhere.
    pub usable_nodes: Arc<FixedBitSet>,
    /// The position of `usable_nodes` among the participants' distinct sets.
    pub node_set: usize,
    pub resource_filters: NodeFilters,
    /// Empty unless they depend on some participant's replicas.
    pub pod_filters: PodFilters,
    pub quota_costs: Vec<QuotaCost>,
    /// Its position among the participants' groups.
    pub group: usize,
    /// Empty unless namespaces share.
    pub group_costs: Vec<GroupCost>,
    pub weight: u32,
    /// The weighted dominant share of one replica.
    pub share_per_replica: u128,
    /// Where it stands in the participants' `tie_order`.
    pub tie_place: u32,
    /// `None` is unbounded.
    pub demand: Option<u32>,
    pub floor: u32,
    /// Its `max-scale` annotation.
    pub max_scale: u32,
    pub capacity_alone: u32,
    pub limit_alone: Limit,
    /// The number of replicas that stay where they are, on nodes that take no new one.
    pub kept: u32,
    /// Those nodes, each with its number.
    pub kept_on: Vec<(usize, u32)>,
    /// Terminating ones too.
    pub bound_pods: u32,
}

/// What one replica adds to its group's use of one resource.
pub struct GroupCost {
    /// There is one tally for each group and resource.
    pub tally: usize,
    /// Of the whole share.
    pub fraction: u128,
}

/// What one replica takes of one quota item.
#[derive(PartialEq, Eq)]
pub struct QuotaCost {
    /// Its position among the participants' budgets.
    pub budget: usize,
    pub amount: i128,
    /// The tier that the quota is scoped to, if it does not cover both.
    pub only: Option<Tier>,
}

impl Participant {
    /// Whatever its demand.
    pub fn most_possible(&self) -> u32 {
        self.max_scale.min(self.capacity_alone)
    }

    pub fn most_wanted(&self) -> u32 {
        self.demand.unwrap_or(u32::MAX).min(self.most_possible())
    }

    /// What its next replica costs, when it has this many.
    pub fn next_quota_costs(&self, replicas: u32) -> impl Iterator<Item = &QuotaCost> {
        let tier = if replicas < self.floor { Tier::Base } else { Tier::Surplus };
        self.quota_costs.iter().filter(move |cost| cost.only.is_none_or(|only| only == tier))
    }

    /// Whether that is another Function, and the two can take room from each other.
    pub fn competes_with(&self, other: &Self) -> bool {
        if self.key == other.key {
            return false;
        }
        let is_shared =
            |ours: &QuotaCost| other.quota_costs.iter().any(|cost| cost.budget == ours.budget);
        !self.usable_nodes.is_disjoint(&other.usable_nodes)
            || self.quota_costs.iter().any(is_shared)
    }
}

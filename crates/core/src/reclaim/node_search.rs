//! The node on which a Pod fits with the fewest victims.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

use fixedbitset::FixedBitSet;

use super::{
    blockers::Blockers,
    donors::{Donors, Rank},
    fewest::subtract,
    reclaimable::{Column, DEPTH, Reclaimable, narrow},
};
use crate::{
    cluster::Quotas,
    fission::Headroom,
    model::{Name, Pod},
    scheduling::{
        filter::{Context, NodeInfo},
        filter_set::NodeFilters,
    },
};

/// Of the nodes that need equally many victims, this many are compared: those with the highest ranks.
const MAX_TIED_NODES: usize = 16;

#[derive(Clone)]
pub struct NodeChoice {
    pub node_index: usize,
    pub victims: Vec<usize>,
}

pub struct NodeSearch<'a> {
    pub context: Context<'a>,
    pub donors: &'a Donors<'a>,
    pub reclaimable: &'a Reclaimable,
    pub pod: &'a Pod,
    pub may_take: &'a dyn Fn(usize) -> bool,
    /// By node, the claimant's own replicas. They are spread, as the scheduler would.
    pub siblings: Option<&'a [u32]>,
    /// If the victims on the node are to make what room they can in the Pod's quotas too.
    pub quotas: Option<&'a Quotas>,
}

struct Need<'a> {
    resource: &'a Name,
    column: usize,
    amount: i128,
    min_free: Option<Headroom>,
    reclaimable: &'a Column,
}

/// The lowest is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    victims: usize,
    siblings: u32,
    rank: Reverse<Option<Rank>>,
}

/// A search under way.
struct Progress<'a> {
    search: &'a NodeSearch<'a>,
    needs: Vec<Need<'a>>,
    filters: NodeFilters,
    blockers: Blockers<'a>,
    tried: FixedBitSet,
    best: Option<(Score, NodeChoice)>,
}

impl NodeSearch<'_> {
    pub fn run(&self) -> Option<NodeChoice> {
        let free = &self.context.room.free;
        let mut needs = Vec::new();
        for (resource, amount) in self.pod.amounts().iter() {
            let min_free = self.context.min_free.get(resource);
            needs.push(Need {
                resource,
                column: free.column(resource)?,
                amount,
                min_free: (min_free != Headroom::default()).then_some(min_free),
                reclaimable: self.reclaimable.column(self.donors, free, resource)?,
            });
        }
        if needs.iter().any(|need| narrow(need.amount) > need.reclaimable.most_free) {
            return None;
        }
        let filters = NodeFilters::new(&self.context, &self.pod.info);
        // Preparing the rules between Pods costs more than finding that no node is large enough.
        nodes_within(&needs, filters.candidates(self.context.cluster), usize::MAX).next()?;

        let mut progress = Progress {
            search: self,
            needs,
            filters,
            blockers: Blockers::new(self.context, self.donors, &self.pod.info, self.may_take),
            tried: FixedBitSet::with_capacity(self.context.cluster.node_count()),
            best: None,
        };
        progress.find_fewest();
        progress.break_ties();
        let (_, choice) = progress.best?;
        progress.blockers.accept_without(choice.node_index, &choice.victims).then_some(choice)
    }

    fn siblings_on(&self, node_index: usize) -> u32 {
        self.siblings.map_or(0, |siblings| siblings[node_index])
    }
}

/// The nodes on which so many victims might free all that is needed.
fn nodes_within(
    needs: &[Need],
    nodes: Range<usize>,
    victims: usize,
) -> impl Iterator<Item = usize> {
    let mut rows = Vec::new();
    for need in needs {
        rows.push((need.reclaimable.free_after(victims), narrow(need.amount)));
    }
    nodes.filter(move |node_index| rows.iter().all(|(free, amount)| free[*node_index] >= *amount))
}

impl Progress<'_> {
    fn nodes_within(&self, victims: usize) -> Vec<usize> {
        let nodes = self.filters.candidates(self.search.context.cluster);
        let mut nodes: Vec<_> = nodes_within(&self.needs, nodes, victims).collect();
        // The rows know neither `min-free` nor more than `DEPTH` victims.
        if victims > DEPTH || self.needs.iter().any(|need| need.min_free.is_some()) {
            nodes.retain(|node| self.least_victims(*node).is_some_and(|least| least <= victims));
        }
        nodes
    }

    /// `None` if all of the node's candidates are too few.
    fn least_victims(&self, node_index: usize) -> Option<usize> {
        let mut least = 0;
        for need in &self.needs {
            let amount = narrow(self.amount_on(node_index, need));
            least = least.max(need.reclaimable.victims_for(node_index, amount)?);
        }
        Some(least)
    }

    /// Tries the nodes in the order of the least number of victims that each needs.
    fn find_fewest(&mut self) {
        for victims in 0..=DEPTH {
            if !self.could_improve(victims, 0) {
                return;
            }
            for node_index in self.nodes_within(victims) {
                self.try_if_promising(node_index, victims);
            }
        }
        if self.could_improve(DEPTH + 1, 0) {
            let mut by_least_victims = Vec::new();
            for node_index in self.nodes_within(usize::MAX) {
                by_least_victims
                    .extend(self.least_victims(node_index).map(|least| (least, node_index)));
            }
            by_least_victims.sort_unstable();
            for (victims, node_index) in by_least_victims {
                self.try_if_promising(node_index, victims);
            }
        }
    }

    fn could_improve(&self, victims: usize, siblings: u32) -> bool {
        let best = self.best.as_ref();
        best.is_none_or(|(best, _)| (victims, siblings) < (best.victims, best.siblings))
    }

    fn try_if_promising(&mut self, node_index: usize, least_victims: usize) {
        let siblings = self.search.siblings_on(node_index);
        if self.could_improve(least_victims, siblings) && !self.tried.contains(node_index) {
            self.try_node(node_index);
        }
    }

    /// Tries the nodes that could do with as many victims, and have a candidate of a higher rank.
    fn break_ties(&mut self) {
        let NodeSearch { context, donors, reclaimable, .. } = self.search;
        let Some((best, _)) = self.best else { return };
        if best.victims == 0 {
            return;
        }
        let mut tied = Vec::new();
        for node_index in self.nodes_within(best.victims) {
            let top_rank = reclaimable.top_ranks[node_index].get();
            if top_rank > best.rank.0
                && !self.tried.contains(node_index)
                && self.search.siblings_on(node_index) <= best.siblings
            {
                tied.push((top_rank, Reverse(node_index)));
            }
        }
        let mut tied = BinaryHeap::from(tied);
        let mut compared = 0;
        while compared < MAX_TIED_NODES
            && let Some((known, Reverse(node_index))) = tied.pop()
            && self.best.as_ref().is_some_and(|(best, _)| known > best.rank.0)
        {
            let top_rank = donors.top_rank(node_index);
            if top_rank < known {
                reclaimable.top_ranks[node_index].set(top_rank);
                tied.push((top_rank, Reverse(node_index)));
            } else if self.filters.filter_node(context, &context.node(node_index)).is_ok() {
                self.try_node(node_index);
                compared += 1;
            }
        }
    }

    /// With what must stay free.
    fn amount_on(&self, node_index: usize, need: &Need) -> i128 {
        let cluster = self.search.context.cluster;
        let allocatable = || cluster.node(node_index).allocatable.of(need.resource);
        need.amount + need.min_free.map_or(0, |min_free| min_free.of(allocatable()))
    }

    fn shortage(&self, node_index: usize, need: &Need) -> i128 {
        let free = self.search.context.room.free.in_column(node_index, need.column);
        self.amount_on(node_index, need) - free
    }

    fn try_node(&mut self, node_index: usize) {
        self.tried.insert(node_index);
        let Some(victims) = self.victims_on(node_index) else { return };
        let score = Score {
            victims: victims.len(),
            siblings: self.search.siblings_on(node_index),
            rank: Reverse(victims.iter().map(|victim| self.search.donors.rank(*victim)).max()),
        };
        if self.best.as_ref().is_none_or(|(best, _)| score < *best) {
            self.best = Some((score, NodeChoice { node_index, victims }));
        }
    }

    /// As much of it as the node's own replicas could make up.
    fn quota_shortage_on(&self, node_index: usize, quotas: &Quotas) -> Vec<i128> {
        let NodeSearch { donors, may_take, pod, .. } = self.search;
        let shortage = quotas.shortage(&pod.info);
        let mut left = shortage.clone();
        let mut offered = donors.by_node[node_index].clone();
        offered.retain(|candidate| may_take(*candidate));
        let donor_of = |candidate: &usize| donors.candidates[*candidate].donor;
        for of_donor in offered.chunk_by(|a, b| donor_of(a) == donor_of(b)) {
            for candidate in of_donor.iter().take(donors.all[donor_of(&of_donor[0])].spare()) {
                subtract(&mut left, &quotas.frees(&pod.info, &donors.pod(*candidate).info), 1);
            }
        }
        shortage.iter().zip(left).map(|(short, left)| short - left.max(0)).collect()
    }

    fn victims_on(&self, node_index: usize) -> Option<Vec<usize>> {
        let NodeSearch { context, donors, may_take, quotas, .. } = self.search;
        let node = context.node(node_index);
        self.filters.filter_node(context, &node).ok()?;
        let blockers = self.blockers.of_node(node_index)?;

        let is_here = |pod: &Pod| pod.node.as_ref() == Some(&node.node.name);
        let frees = |pod: &Pod| {
            let freed =
                |need: &Need| if is_here(pod) { pod.amounts().of(need.resource) } else { 0 };
            let mut frees: Vec<_> = self.needs.iter().map(freed).collect();
            if let Some(quotas) = quotas {
                frees.extend(quotas.frees(&self.search.pod.info, &pod.info));
            }
            frees
        };
        let mut shortage: Vec<_> =
            self.needs.iter().map(|need| self.shortage(node_index, need)).collect();
        if let Some(quotas) = quotas {
            shortage.extend(self.quota_shortage_on(node_index, quotas));
        }
        let offered = donors.by_node[node_index].iter().copied().filter(|each| may_take(*each));
        let victims = donors.cover(shortage, offered, frees, blockers)?;

        let ending_here =
            victims.iter().map(|victim| donors.pod(*victim)).filter(|pod| is_here(pod));
        let free = context.room.free.row_without(node_index, ending_here.map(Pod::amounts));
        self.filters.accept(context, &NodeInfo { free: &free, ..node }).then_some(victims)
    }
}

//! The node on which a Pod fits with the fewest victims.

use std::{cell::LazyCell, cmp::Reverse, collections::BinaryHeap};

use fixedbitset::FixedBitSet;

use super::{
    blockers::Blockers,
    donors::{Donors, Rank},
    fewest::subtract,
    quota_room::QuotaRoom,
    reclaimable::Reclaimable,
};
use crate::{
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
    pub quota_room: Option<&'a QuotaRoom<'a>>,
}

struct Need<'a> {
    resource: &'a Name,
    column: usize,
    amount: i128,
    min_free: Option<Headroom>,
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
        let mut needs = Vec::new();
        for (resource, amount) in self.pod.amounts().iter() {
            let column = self.context.simulation.free.column(resource)?;
            let min_free = self.context.min_free.get(resource);
            let min_free = (min_free != Headroom::default()).then_some(min_free);
            needs.push(Need { resource, column, amount, min_free });
        }
        let mut progress = Progress {
            search: self,
            needs,
            filters: NodeFilters::new(&self.context, &self.pod.info),
            blockers: Blockers::new(self.context, self.donors, &self.pod.info, self.may_take),
            tried: FixedBitSet::with_capacity(self.context.cluster.node_count()),
            best: None,
        };
        let by_bound = progress.nodes_by_bound();
        progress.find_fewest(&by_bound);
        progress.break_ties(&by_bound);
        let (_, choice) = progress.best?;
        progress.blockers.accept_without(choice.node_index, &choice.victims).then_some(choice)
    }

    fn siblings_on(&self, node_index: usize) -> u32 {
        self.siblings.map_or(0, |siblings| siblings[node_index])
    }
}

impl Progress<'_> {
    /// The nodes that could do at all, by the least number of victims that each needs.
    fn nodes_by_bound(&self) -> Vec<Vec<usize>> {
        let NodeSearch { context, donors, reclaimable, .. } = self.search;
        let nodes = self.filters.candidates(context.cluster);
        let mut bounds = vec![Some(0); nodes.len()];
        for need in &self.needs {
            let sums = LazyCell::new(|| reclaimable.of(donors, need.resource, need.column));
            for (node_index, bound) in nodes.clone().zip(&mut bounds) {
                let short = self.shortage(node_index, need);
                if short > 0
                    && let Some(so_far) = *bound
                {
                    *bound = sums[node_index].victims_for(short).map(|victims| victims.max(so_far));
                }
            }
        }
        let mut by_bound =
            vec![Vec::new(); bounds.iter().flatten().max().map_or(0, |most| most + 1)];
        for (node_index, bound) in nodes.zip(bounds) {
            if let Some(bound) = bound {
                by_bound[bound].push(node_index);
            }
        }
        by_bound
    }

    /// Tries each node that could do with fewer victims, or with as many beside fewer siblings.
    fn find_fewest(&mut self, by_bound: &[Vec<usize>]) {
        for (bound, nodes) in by_bound.iter().enumerate() {
            for &node_index in nodes {
                if self
                    .best
                    .as_ref()
                    .is_some_and(|(best, _)| (best.victims, best.siblings) <= (bound, 0))
                {
                    return;
                }
                let at_best = (bound, self.search.siblings_on(node_index));
                if self
                    .best
                    .as_ref()
                    .is_none_or(|(best, _)| at_best < (best.victims, best.siblings))
                {
                    self.try_node(node_index);
                }
            }
        }
    }

    /// Tries the nodes that could do with as many victims, and have a candidate of a higher rank.
    fn break_ties(&mut self, by_bound: &[Vec<usize>]) {
        let NodeSearch { context, donors, reclaimable, .. } = self.search;
        let Some((best, _)) = self.best else { return };
        if best.victims == 0 {
            return;
        }
        let mut tied = Vec::new();
        for &node_index in by_bound.iter().take(best.victims + 1).flatten() {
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

    fn shortage(&self, node_index: usize, need: &Need) -> i128 {
        let context = &self.search.context;
        let allocatable = || context.cluster.node(node_index).allocatable.of(need.resource);
        let kept_free = need.min_free.map_or(0, |min_free| min_free.of(allocatable()));
        need.amount + kept_free - context.simulation.free.row(node_index)[need.column]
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
    fn quota_shortage_on(&self, node_index: usize, quota_room: &QuotaRoom) -> Vec<i128> {
        let NodeSearch { donors, may_take, pod, .. } = self.search;
        let shortage = quota_room.shortage(pod);
        let mut left = shortage.clone();
        let mut offered = donors.by_node[node_index].clone();
        offered.retain(|candidate| may_take(*candidate));
        let donor_of = |candidate: &usize| donors.candidates[*candidate].donor;
        for of_donor in offered.chunk_by(|a, b| donor_of(a) == donor_of(b)) {
            for candidate in of_donor.iter().take(donors.all[donor_of(&of_donor[0])].spare()) {
                subtract(&mut left, &quota_room.frees(pod, donors.pod(*candidate)), 1);
            }
        }
        shortage.iter().zip(left).map(|(short, left)| short - left.max(0)).collect()
    }

    fn victims_on(&self, node_index: usize) -> Option<Vec<usize>> {
        let NodeSearch { context, donors, may_take, quota_room, .. } = self.search;
        let node = context.node(node_index);
        self.filters.filter_node(context, &node).ok()?;
        let blockers = self.blockers.of_node(node_index)?;

        let is_here = |pod: &Pod| pod.node.as_ref() == Some(&node.node.name);
        let frees = |pod: &Pod| {
            let freed =
                |need: &Need| if is_here(pod) { pod.amounts().of(need.resource) } else { 0 };
            let mut frees: Vec<_> = self.needs.iter().map(freed).collect();
            if let Some(quota_room) = quota_room {
                frees.extend(quota_room.frees(self.search.pod, pod));
            }
            frees
        };
        let mut shortage: Vec<_> =
            self.needs.iter().map(|need| self.shortage(node_index, need)).collect();
        if let Some(quota_room) = quota_room {
            shortage.extend(self.quota_shortage_on(node_index, quota_room));
        }
        let offered = donors.by_node[node_index].iter().copied().filter(|each| may_take(*each));
        let victims = donors.cover(shortage, offered, frees, blockers)?;

        let ending_here =
            victims.iter().map(|victim| donors.pod(*victim)).filter(|pod| is_here(pod));
        let free = context.simulation.free.row_without(node_index, ending_here.map(Pod::amounts));
        self.filters.accept(context, &NodeInfo { free: &free, ..node }).then_some(victims)
    }
}

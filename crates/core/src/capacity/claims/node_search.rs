//! The node on which a Pod fits with the fewest victims.

use std::{cell::Cell, cmp::Reverse, collections::BinaryHeap};

use fixedbitset::FixedBitSet;

use super::{
    blockers::Blockers,
    donors::{Donors, Rank},
    fewest::subtract,
    quota_room::QuotaRoom,
};
use crate::{
    fission::Headroom,
    model::{Name, Pod},
    scheduling::{
        FreeResources,
        filter::{Context, NodeInfo},
        filter_set::NodeFilters,
    },
};

/// Of the nodes that need equally many victims, this many are compared: those with the highest ranks.
const MAX_TIED_NODES: usize = 64;

#[derive(Clone)]
pub struct NodeChoice {
    pub node_index: usize,
    pub victims: Vec<usize>,
}

/// By node and resource, what the candidates there request. It tells that a node cannot beat the
/// best so far without a look at its replicas.
pub struct Reclaimable {
    columns: usize,
    largest: Vec<i128>,
    total: Vec<i128>,
    /// By node, at least the highest rank of a candidate there. Ranks only fall.
    top_ranks: Vec<Cell<Option<Rank>>>,
}

impl Reclaimable {
    pub fn new(donors: &Donors, free: &FreeResources) -> Self {
        let columns = free.column_count();
        let mut largest = vec![0; donors.by_node.len() * columns];
        let mut total = largest.clone();
        for candidate in &donors.candidates {
            for (resource, amount) in candidate.replica.pod.amounts().iter() {
                let Some(column) = free.column(resource) else { continue };
                let cell = candidate.replica.node_index * columns + column;
                largest[cell] = largest[cell].max(amount);
                total[cell] += amount;
            }
        }
        let top_ranks = (0..donors.by_node.len()).map(|node| Cell::new(donors.top_rank(node)));
        Self { columns, largest, total, top_ranks: top_ranks.collect() }
    }

    fn may_cover(&self, node_index: usize, column: usize, short: i128, victims: usize) -> bool {
        let cell = node_index * self.columns + column;
        short <= self.total[cell] && short <= self.largest[cell] * victims as i128
    }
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
        progress.find_fewest();
        progress.break_ties();
        let (_, choice) = progress.best?;
        progress.blockers.accept_without(choice.node_index, &choice.victims).then_some(choice)
    }

    fn siblings_on(&self, node_index: usize) -> u32 {
        self.siblings.map_or(0, |siblings| siblings[node_index])
    }
}

impl Progress<'_> {
    /// Tries each node that could do with fewer victims, or with as many beside fewer siblings.
    fn find_fewest(&mut self) {
        for node_index in self.filters.candidates(self.search.context.cluster) {
            let most = match &self.best {
                None => Some(self.search.donors.by_node[node_index].len()),
                Some((best, _)) if self.search.siblings_on(node_index) < best.siblings => {
                    Some(best.victims)
                }
                Some((best, _)) => best.victims.checked_sub(1),
            };
            if most.is_some_and(|most| self.may_fit(node_index, most)) {
                self.try_node(node_index);
            }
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
        for node_index in self.filters.candidates(context.cluster) {
            let top_rank = reclaimable.top_ranks[node_index].get();
            if top_rank > best.rank.0
                && !self.tried.contains(node_index)
                && self.search.siblings_on(node_index) <= best.siblings
                && self.may_fit(node_index, best.victims)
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

    fn shortage(node: &NodeInfo, need: &Need) -> i128 {
        let allocatable = || node.node.allocatable.of(need.resource);
        let kept_free = need.min_free.map_or(0, |min_free| min_free.of(allocatable()));
        need.amount + kept_free - node.free[need.column]
    }

    fn may_fit(&self, node_index: usize, victims: usize) -> bool {
        let node = self.search.context.node(node_index);
        self.needs.iter().all(|need| {
            let short = Self::shortage(&node, need);
            short <= 0 || self.search.reclaimable.may_cover(node_index, need.column, short, victims)
        })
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
            self.needs.iter().map(|need| Self::shortage(&node, need)).collect();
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

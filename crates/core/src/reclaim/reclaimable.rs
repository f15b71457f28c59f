//! What victims could free on each node, so that most nodes of a search need no closer look.

use std::cell::{Cell, OnceCell};

use super::donors::{Donors, Rank};
use crate::{model::Name, scheduling::FreeResources};

/// Up to this many victims are told apart. `DEPTH + 1` stands for all candidates of a node.
pub const DEPTH: usize = 7;

/// It counts candidates that a claim may not take, so it only ever promises too much.
pub struct Reclaimable {
    /// By the column of a resource.
    columns: Vec<OnceCell<Column>>,
    /// By node, at least the highest rank of a candidate there.
    pub top_ranks: Vec<Cell<Option<Rank>>>,
}

/// Of one resource.
pub struct Column {
    /// What a candidate requests, by its size.
    requests: Vec<i64>,
    /// By the number of victims and then by node, what is free once the largest candidates have
    /// ended. Each claim reads a few rows whole, so a row is contiguous.
    free_after: [Vec<i64>; DEPTH + 2],
    /// No node can have more free.
    pub most_free: i64,
}

impl Reclaimable {
    pub fn new(donors: &Donors, columns: usize) -> Self {
        let mut top_ranks = vec![None; donors.by_node.len()];
        // In this order the candidates are read as they lie in memory.
        for (position, candidate) in donors.candidates.iter().enumerate() {
            let top_rank = &mut top_ranks[candidate.replica.node_index];
            *top_rank = Some(donors.rank(position)).max(*top_rank);
        }
        let top_ranks = top_ranks.into_iter().map(Cell::new);
        let columns = (0..columns).map(|_| OnceCell::new());
        Self { columns: columns.collect(), top_ranks: top_ranks.collect() }
    }

    pub fn column(
        &self,
        donors: &Donors,
        free: &FreeResources,
        resource: &Name,
    ) -> Option<&Column> {
        let position = free.column(resource)?;
        Some(self.columns[position].get_or_init(|| {
            let nodes = donors.by_node.len();
            let mut column = Column {
                requests: donors.sizes.iter().map(|size| narrow(size.of(resource))).collect(),
                free_after: std::array::from_fn(|_| vec![0; nodes]),
                most_free: i64::MIN,
            };
            for node_index in 0..nodes {
                column.set(donors, node_index, free.in_column(node_index, position));
            }
            column
        }))
    }

    /// After a victim or a Pod has changed what is free on the node.
    pub fn refresh(&mut self, donors: &Donors, free: &FreeResources, node_index: usize) {
        for (position, column) in self.columns.iter_mut().enumerate() {
            if let Some(column) = column.get_mut() {
                column.set(donors, node_index, free.in_column(node_index, position));
            }
        }
    }
}

impl Column {
    /// By node.
    pub fn free_after(&self, victims: usize) -> &[i64] {
        &self.free_after[victims.min(DEPTH + 1)]
    }

    /// At least how many victims it takes. `None` if all of the node's candidates are too few.
    pub fn victims_for(&self, node_index: usize, amount: i64) -> Option<usize> {
        let free_after = |victims: usize| self.free_after[victims][node_index];
        let victims = (0..=DEPTH + 1).find(|victims| free_after(*victims) >= amount)?;
        if victims <= DEPTH {
            return Some(victims);
        }
        // No further candidate is larger than the last that is told apart.
        let smallest = free_after(DEPTH).abs_diff(free_after(DEPTH - 1)).max(1);
        let further = amount.abs_diff(free_after(DEPTH)).div_ceil(smallest);
        DEPTH.checked_add(usize::try_from(further).ok()?)
    }

    fn set(&mut self, donors: &Donors, node_index: usize, free: i128) {
        let mut requests = Vec::with_capacity(donors.by_node[node_index].len());
        for candidate in donors.by_node[node_index].iter().map(|each| &donors.candidates[*each]) {
            if !candidate.is_victim {
                requests.push(self.requests[candidate.size]);
            }
        }
        requests.sort_unstable();
        let mut free = free;
        for row in &mut self.free_after[..=DEPTH] {
            row[node_index] = narrow(free);
            free += i128::from(requests.pop().unwrap_or(0));
        }
        free += requests.into_iter().map(i128::from).sum::<i128>();
        self.free_after[DEPTH + 1][node_index] = narrow(free);
        self.most_free = self.most_free.max(narrow(free));
    }
}

/// Half the width is read twice as quickly, and only absurd amounts need more.
pub fn narrow(amount: i128) -> i64 {
    i64::try_from(amount).unwrap_or(if amount < 0 { i64::MIN } else { i64::MAX })
}

//! What the candidates on each node request, so that most nodes of a search need no closer look.

use std::cell::{Cell, OnceCell};

use super::donors::{Donors, Rank};
use crate::model::Name;

/// The largest candidates of a node that are told apart.
const DEPTH: usize = 7;

/// It is not updated as victims are taken, so it only ever promises too much.
pub struct Reclaimable {
    /// By the column of a resource, and then by node.
    columns: Vec<OnceCell<Vec<Sums>>>,
    /// By node, at least the highest rank of a candidate there.
    pub top_ranks: Vec<Cell<Option<Rank>>>,
}

/// What the largest candidate frees, the largest two, and so on. The last is what all of them free.
#[derive(Clone, Copy)]
pub struct Sums([i64; DEPTH + 1]);

impl Sums {
    /// At least how many victims it takes. `None` if all of them are too few.
    pub fn victims_for(&self, short: i128) -> Option<usize> {
        let short = i64::try_from(short).unwrap_or(i64::MAX);
        // The sums rise, and counting them all is quicker than a search that branches.
        let too_few: usize = self.0.iter().map(|sum| usize::from(*sum < short)).sum();
        if too_few < DEPTH {
            return Some(too_few + 1);
        }
        if too_few > DEPTH {
            return None;
        }
        // No further candidate is larger than the last that is told apart.
        let smallest = self.0[DEPTH - 1] - self.0[DEPTH - 2];
        let further = (short - self.0[DEPTH - 1] - 1) / smallest.max(1) + 1;
        usize::try_from(further).ok().map(|further| DEPTH + further)
    }
}

impl Reclaimable {
    pub fn new(donors: &Donors, columns: usize) -> Self {
        let top_ranks = (0..donors.by_node.len()).map(|node| Cell::new(donors.top_rank(node)));
        Self { columns: vec![OnceCell::new(); columns], top_ranks: top_ranks.collect() }
    }

    pub fn of(&self, donors: &Donors, resource: &Name, column: usize) -> &[Sums] {
        self.columns[column].get_or_init(|| {
            let amount_of = |amount: i128| i64::try_from(amount).unwrap_or(i64::MAX);
            let by_size: Vec<_> =
                donors.sizes.iter().map(|size| amount_of(size.of(resource))).collect();
            let mut by_node = Vec::with_capacity(donors.by_node.len());
            let mut amounts = Vec::new();
            for candidates in &donors.by_node {
                amounts.clear();
                amounts
                    .extend(candidates.iter().map(|each| by_size[donors.candidates[*each].size]));
                amounts.sort_unstable();
                let mut sums = [0; DEPTH + 1];
                let mut sum = 0_i64;
                for (position, amount) in amounts.iter().rev().enumerate() {
                    sum = sum.saturating_add(*amount);
                    sums[position.min(DEPTH)..].fill(sum);
                }
                by_node.push(Sums(sums));
            }
            by_node
        })
    }
}

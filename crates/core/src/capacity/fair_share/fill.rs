//! Progressive filling: the lowest share places the next replica.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    sync::OnceLock,
};

use super::{
    channels::Presence,
    contest::{Contest, Contestant},
    ring::Ring,
};
use crate::capacity::{Evaluator, grid::Grid};

const MOST_STAGES: usize = 16;
/// Ten times the Pods of the largest cluster. Only nodes with absurd Pod limits get that far.
const MOST_REPLICAS: usize = 1_500_000;

pub struct Fill {
    pub last: Stage,
    /// Evenly spaced from the start. Only the common fill keeps them.
    pub stages: Vec<Stage>,
    /// How many times a node was asked.
    pub steps: usize,
}

#[derive(Clone)]
pub struct Stage {
    /// The share that the last replica's Function had reached.
    pub level: u128,
    /// By contestant.
    pub counts: Vec<u32>,
    grid: Grid,
    budgets: Vec<i128>,
    ranking: OnceLock<Vec<usize>>,
}

impl Fill {
    /// The `greedy` contestant wants everything, whatever its demand.
    pub fn new(evaluator: &Evaluator, contest: &Contest, greedy: Option<usize>) -> Self {
        let contestants = &contest.contestants;
        let mut now = Stage {
            level: 0,
            counts: contestants.iter().map(|contestant| contestant.kept).collect(),
            grid: contest.emptied.grid.clone(),
            budgets: contest.budgets.clone(),
            ranking: OnceLock::new(),
        };
        let mut presence = Presence::default();
        for (at, own) in contestants.iter().enumerate() {
            now.spend(own, own.kept);
            presence.extend(own.kept_on.iter().flat_map(|node| contest.channels.at(at, *node)));
        }
        // Every Function gets its `MinScale` before any gets more.
        let turn = |at: usize, count: u32| {
            let own = &contestants[at];
            let demand = own.demand.filter(|_| greedy != Some(at)).unwrap_or(u32::MAX);
            (count < demand.min(own.most).min(own.alone))
                .then(|| Reverse((count >= own.floor, u128::from(count) * own.step, at)))
        };
        let mut turns: BinaryHeap<_> =
            now.counts.iter().enumerate().filter_map(|(at, count)| turn(at, *count)).collect();
        let mut rings = vec![Ring::default(); contest.orders.len()];
        let mut stages = Vec::new();
        let (mut steps, mut placed, mut stride) = (0, 0, 64);

        while let Some(mut next) = turns.peek_mut().filter(|_| placed < MOST_REPLICAS) {
            let Reverse((above_floor, level, at)) = *next;
            let (own, ring) = (&contestants[at], contest.rings[at]);
            if greedy.is_none() && placed == stages.len() * stride {
                stages.push(now.clone());
                if stages.len() > MOST_STAGES {
                    stages = stages.into_iter().step_by(2).collect();
                    stride *= 2;
                }
            }
            let accepts = |node| {
                steps += 1;
                own.need.fits(now.grid.row(node), evaluator.cluster.node(node))
                    && contest.channels.allow(&presence, at, node)
            };
            let affordable = own.costs.iter().all(|(budget, cost)| now.budgets[*budget] >= *cost);
            let found = affordable.then(|| rings[ring].find(&contest.orders[ring], accepts));
            let again = found.flatten().and_then(|node| {
                now.grid.take(node, &own.info.usage.amounts);
                now.spend(own, 1);
                now.counts[at] += 1;
                now.level = if above_floor { level } else { now.level };
                presence.extend(contest.channels.at(at, node));
                placed += 1;
                turn(at, now.counts[at])
            });
            match again {
                Some(turn) => *next = turn,
                None => drop(PeekMut::pop(next)),
            }
        }
        Self { last: now, stages, steps }
    }
}

impl Stage {
    /// How many more replicas the nodes would take, other Pods' rules aside.
    pub fn room(&self, evaluator: &Evaluator, own: &Contestant) -> u64 {
        let times = |node| own.need.times(self.grid.row(node), evaluator.cluster.node(node)).0;
        own.pool.nodes().map(|node| u64::from(times(node))).sum()
    }

    pub fn affordable(&self, own: &Contestant) -> i128 {
        let each = own.costs.iter().map(|(budget, cost)| self.budgets[*budget].max(0) / cost);
        each.min().unwrap_or(i128::MAX)
    }

    /// The contestants that have replicas, largest dominant share first.
    pub fn ranking(&self, contest: &Contest) -> &[usize] {
        self.ranking.get_or_init(|| {
            let mut ranking: Vec<_> =
                (0..self.counts.len()).filter(|at| self.counts[*at] > 0).collect();
            ranking.sort_by_cached_key(|at| {
                let own = &contest.contestants[*at];
                Reverse(u128::from(self.counts[*at]) * own.step * u128::from(own.weight))
            });
            ranking
        })
    }

    fn spend(&mut self, own: &Contestant, replicas: u32) {
        for (budget, cost) in &own.costs {
            self.budgets[*budget] -= cost * i128::from(replicas);
        }
    }
}

//! Weighted dominant-resource fairness on real nodes.
//!
//! With every managed replica taken out, the Function with the lowest weighted dominant share
//! places one replica at a time until none can. One such fill settles every Function whose demand it
//! does not meet. Each other Function needs a fill of its own, in which it wants everything. Where
//! that would take too long, its share is estimated.

mod channels;
mod contest;
mod estimate;
mod fill;
mod ring;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use self::{
    contest::{Contest, Contestant},
    fill::{Fill, Stage},
};
use super::{Evaluator, Limit, Plan, grid::Need, memo::Memo};
use crate::model::Key;

/// Steps of filling, for all Functions together. Each takes some tens of nanoseconds.
const EXACT_BUDGET: usize = 1_000_000;
/// The budget is split at least this many ways, so that no review takes long.
const FEWEST_PARTS: usize = 16;
const MOST_COMPETITORS: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Share {
    pub count: u32,
    pub limit: Limit,
    /// What it would get with no other managed Function.
    pub alone: u32,
    pub exact: bool,
    /// The largest, if they take room that it could use.
    pub competitors: Vec<Competitor>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Competitor {
    pub key: Key,
    pub weight: u32,
    /// `None` when it is busy, and wants all it can get.
    pub demand: Option<u32>,
    pub share: u32,
}

pub struct Arena {
    contest: Contest,
    common: Fill,
    exact: bool,
    /// The room at each stage, by need and by the address of a pool.
    rooms: Memo<(Need, usize), Vec<OnceLock<u64>>>,
}

impl Arena {
    pub fn new(evaluator: &Evaluator) -> Self {
        let plans = &evaluator.plans.all;
        let contest =
            Contest::new(evaluator, plans.iter().map(|p| &**p).filter(|p| p.is_enforced()));
        let common = Fill::new(evaluator, &contest, None);
        let largest = contest.contestants.iter().map(|c| c.alone as usize).max().unwrap_or(0);
        let each = common.steps + largest + evaluator.cluster.size();
        let exact = each.saturating_mul(plans.len().max(FEWEST_PARTS)) <= EXACT_BUDGET;
        Self { contest, common, exact, rooms: Memo::default() }
    }

    /// `None` when the Function has no rival.
    pub fn share(&self, evaluator: &Evaluator, plan: &Plan, capacity: u32) -> Option<Share> {
        let (contest, key) = (&self.contest, &plan.function.key);
        contest.contestants.iter().find(|rival| rival.key != *key)?;
        let stored =
            evaluator.plans.get(key).is_some_and(|stored| std::ptr::eq(&raw const **stored, plan));
        let exactly = |contest: &Contest, fill: &Fill, at: usize| {
            let own = &contest.contestants[at];
            conclude(contest, own, &fill.last, fill.last.counts[at], capacity, true)
        };
        Some(match contest.position(key).filter(|_| stored) {
            Some(at) if self.wants_more(at) => exactly(contest, &self.common, at),
            Some(at) if self.exact => {
                exactly(contest, &Fill::new(evaluator, contest, Some(at)), at)
            }
            Some(at) => self.estimate(evaluator, &contest.contestants[at], capacity),
            None if self.exact => {
                let rivals = evaluator.plans.all.iter().map(|rival| &**rival);
                let rivals =
                    rivals.filter(|rival| rival.is_enforced() && rival.function.key != *key);
                let contest = Contest::new(evaluator, rivals.chain([plan]));
                let at = contest.position(key)?;
                exactly(&contest, &Fill::new(evaluator, &contest, Some(at)), at)
            }
            None => self.estimate(evaluator, &contest.newcomer(evaluator, plan)?, capacity),
        })
    }

    /// If so, wanting everything would gain it nothing.
    fn wants_more(&self, at: usize) -> bool {
        let demand = self.contest.contestants[at].demand;
        demand.is_none_or(|demand| self.common.last.counts[at] < demand)
    }
}

fn conclude(
    contest: &Contest,
    own: &Contestant,
    stage: &Stage,
    mut amount: u32,
    capacity: u32,
    exact: bool,
) -> Share {
    let rivals = || {
        let all = contest.contestants.iter().zip(stage.counts.iter().copied());
        all.filter(|(rival, _)| rival.key != own.key)
    };
    // The fill stops at `max-scale`. The policy applies that later, and names it as the limit.
    if amount >= own.most {
        amount = amount.max(capacity.min(own.alone));
    }
    // The real scheduler packs differently. Once nobody has room to give back, more would stay Pending.
    // An estimate cannot tell who would give back, and a wrong guess would make the ceiling swing.
    let owes = |(rival, share): (&Contestant, u32)| {
        rival.held > share.max(rival.floor) && rival.meets(own)
    };
    if exact && amount > capacity && !rivals().any(owes) {
        amount = capacity;
    }
    let (mut competitors, mut limit) = (Vec::new(), own.limit.clone());
    if amount < own.alone {
        limit = if amount >= own.most { Limit::MaxScale } else { Limit::FairShare };
        let ranked = stage.ranking(contest).iter().map(|at| (&contest.contestants[*at], *at));
        let named = ranked.filter(|(rival, _)| rival.key != own.key && rival.meets(own));
        competitors.extend(named.take(MOST_COMPETITORS).map(|(rival, at)| Competitor {
            key: rival.key.clone(),
            weight: rival.weight,
            demand: rival.demand,
            share: stage.counts[at],
        }));
    }
    Share { count: amount, limit, alone: own.alone, exact, competitors }
}

//! A share read off the stages of the common fill, for clusters too large to fill once per Function.
//!
//! It is used only while the Function's demand is met, so an error does not last once it matters.
//! At too low a ceiling the Function becomes busy, and at too high a one its demand goes unmet.

use std::sync::{Arc, OnceLock};

use super::{Arena, Share, conclude, contest::Contestant, fill::Stage};
use crate::capacity::{Evaluator, count};

impl Arena {
    pub(super) fn estimate(&self, evaluator: &Evaluator, own: &Contestant, capacity: u32) -> Share {
        let position = self.contest.position(&own.key);
        let (mut amount, stage) = self.crossing(evaluator, own, position);
        let served = position.map(|at| self.common.last.counts[at]);
        if let Some(served) = served.filter(|served| Some(*served) == own.demand) {
            // The stored value may be an exact share that the HPA has yet to reach.
            let near = served.saturating_mul(2) > amount;
            amount = amount.max(if near { own.stored } else { 0 }).max(served + 1);
        }
        conclude(&self.contest, own, stage, amount.min(own.alone), capacity, false)
    }

    /// At each stage the Function is due a count by the level of the fill, and could have the room
    /// that the others have left. The first rises and the second falls; its share is where they meet.
    fn crossing(
        &self,
        evaluator: &Evaluator,
        own: &Contestant,
        position: Option<usize>,
    ) -> (u32, &Stage) {
        let stages: Vec<&Stage> = self.common.stages.iter().chain([&self.common.last]).collect();
        let shape = (own.need.clone(), Arc::as_ptr(&own.pool).addr());
        let fresh = || vec![OnceLock::new(); stages.len()];
        // A newcomer's pool dies with it, and another may get its address.
        let rooms = if own.interned { self.rooms.get(&shape, fresh) } else { fresh().into() };
        let due = |at: usize| i128::from(count(stages[at].level / own.step));
        let open = |at: usize| {
            let room = *rooms[at].get_or_init(|| stages[at].room(evaluator, own));
            let room = stages[at].affordable(own).min(room.into());
            let held = position.map_or(own.kept, |position| stages[at].counts[position]);
            (room + i128::from(held)).min(own.alone.into())
        };
        let all: Vec<usize> = (0..stages.len()).collect();
        let met = all.partition_point(|at| due(*at) < open(*at));
        let amount = match met.checked_sub(1) {
            None => open(0),
            Some(last) if met == stages.len() => open(last),
            Some(before) => {
                let (short, over) = (open(before) - due(before), due(met) - open(met));
                open(before) - (open(before) - open(met)) * short / (short + over)
            }
        };
        (count(amount), stages[met.min(stages.len() - 1)])
    }
}

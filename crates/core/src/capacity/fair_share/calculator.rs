//! Chooses how each Function's share is found.

use super::{
    estimate::Estimator,
    fill::Fill,
    participants::Participants,
    share::{Precision, Share},
};
use crate::capacity::{claims::Due, plan::Plan, state::ClusterState};

/// Steps of filling, for all Functions together. Each takes some tens of nanoseconds.
const EXACT_BUDGET: usize = 1_000_000;
/// The budget is split at least this many ways, so that no review takes long.
const MIN_BUDGET_PARTS: usize = 16;

pub struct FairShare {
    participants: Participants,
    /// The fill in which every Function asks for its demand.
    common: Fill,
    pub(super) precision: Precision,
    estimator: Estimator,
}

impl FairShare {
    pub fn new(state: &ClusterState) -> Self {
        let participants = Participants::new(state, enforced_plans(state));
        let common = Fill::new(state, &participants, None);
        let largest = participants.all.iter().map(|each| each.capacity_alone).max().unwrap_or(0);
        let steps_per_fill = common.steps + largest as usize + state.cluster.node_count();
        let fills = state.plans.all.len().max(MIN_BUDGET_PARTS);
        let precision = if steps_per_fill.saturating_mul(fills) <= EXACT_BUDGET {
            Precision::Exact
        } else {
            Precision::Estimated
        };
        Self { participants, common, precision, estimator: Estimator::default() }
    }

    pub fn due<'a>(&'a self, state: &'a ClusterState) -> Vec<Due<'a>> {
        let counts = self.participants.all.iter().zip(&self.common.last.counts);
        let due = counts.filter_map(|(participant, count)| {
            let plan = state.plans.get(&participant.key)?;
            let is_busy = participant.demand.is_none();
            Some(Due { plan, replica: &participant.replica, count: *count, is_busy })
        });
        due.collect()
    }

    /// `None` when no other Function takes part.
    pub fn share(&self, state: &ClusterState, plan: &Plan, capacity: u32) -> Option<Share> {
        let participants = &self.participants;
        let key = &plan.function.key;
        if participants.all.iter().all(|participant| participant.key == *key) {
            return None;
        }
        // A review or a preview brings a plan of its own.
        let is_stored =
            state.plans.get(key).is_some_and(|stored| std::ptr::eq(stored.as_ref(), plan));
        let position = if is_stored { participants.position(key) } else { None };
        let estimate = |own| self.estimator.share(state, participants, &self.common, own, capacity);

        match (position, self.precision) {
            (Some(position), _) if self.has_unmet_demand(position) => {
                Some(exact_share(participants, &self.common, position, capacity))
            }
            (Some(position), Precision::Exact) => {
                let fill = Fill::new(state, participants, Some(position));
                Some(exact_share(participants, &fill, position, capacity))
            }
            (Some(position), Precision::Estimated) => Some(estimate(&participants.all[position])),
            (None, Precision::Exact) => {
                let others = enforced_plans(state).filter(|other| other.function.key != *key);
                let participants = Participants::new(state, others.chain([plan]));
                let position = participants.position(key)?;
                let fill = Fill::new(state, &participants, Some(position));
                Some(exact_share(&participants, &fill, position, capacity))
            }
            (None, Precision::Estimated) => Some(estimate(&participants.newcomer(state, plan)?)),
        }
    }

    /// If so, wanting everything would gain it nothing.
    fn has_unmet_demand(&self, position: usize) -> bool {
        let demand = self.participants.all[position].demand;
        demand.is_none_or(|demand| self.common.last.counts[position] < demand)
    }
}

fn enforced_plans(state: &ClusterState) -> impl Iterator<Item = &Plan> {
    state.plans.all.iter().map(AsRef::as_ref).filter(|plan| plan.is_enforced())
}

fn exact_share(participants: &Participants, fill: &Fill, position: usize, capacity: u32) -> Share {
    let own = &participants.all[position];
    let count = fill.last.counts[position];
    Share::new(participants, &fill.last, own, count, capacity, Precision::Exact)
}

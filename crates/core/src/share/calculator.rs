//! Finds each Function's share, with as few fills as will do.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::{
    demand::demand,
    fill::Fill,
    like,
    namespaces::{self, NamespaceShare},
    outcome::{Outcome, Share},
    participants::Participants,
    recent::{RecentShare, RecentShares},
};
use crate::{
    cluster::Cluster,
    model::{Key, PodInfo},
    plan::Plan,
    reclaim::{ClaimHistory, Due},
    scheduling::{memo::Memo, saturating_count},
};

// Work is counted in steps of filling. Each takes some tens of nanoseconds.

/// Preparing one participant.
const STEPS_PER_PARTICIPANT: usize = 50;
/// Up to this for all Functions together, every pass calculates every share.
const SMALL_CLUSTER_STEPS: usize = 100_000;
/// What one pass spends on shares that are getting old.
const REFRESH_STEPS: usize = 2_000_000;
/// The most for which a review waits.
const REVIEW_STEPS: usize = 30_000;

pub struct Shares {
    pub(super) participants: Participants,
    /// The fill in which every Function asks for its demand.
    common: Fill,
    /// By participant, the one whose fill serves for it too.
    representatives: OnceLock<Vec<usize>>,
    /// By representative, the counts of the fill in which it wants everything.
    greedy_counts: Memo<usize, Vec<u32>>,
    /// About what one more fill takes.
    steps_per_fill: usize,
    recent: RecentShares,
}

impl Shares {
    /// `earlier` is of the pass before.
    pub fn new(cluster: &Cluster, history: &ClaimHistory, earlier: Option<&Self>) -> Self {
        let participants = Participants::new(cluster, history, enforced_plans(cluster));
        let common = Fill::new(&participants, None);
        let largest = participants.all.iter().map(|each| each.capacity_alone).max().unwrap_or(0);
        let steps_per_fill = common.steps
            + largest as usize
            + cluster.node_count()
            + participants.all.len() * STEPS_PER_PARTICIPANT;
        let mut shares = Self {
            participants,
            common,
            representatives: OnceLock::new(),
            greedy_counts: Memo::default(),
            steps_per_fill,
            recent: RecentShares::default(),
        };
        if let Some(earlier) = earlier
            && steps_per_fill.saturating_mul(cluster.plans.all.len()) > SMALL_CLUSTER_STEPS
        {
            let fills = REFRESH_STEPS.div_ceil(steps_per_fill);
            let fill_of = |key: &Key| shares.representative_key(key);
            shares.recent = RecentShares::after(&earlier.recent, history.now(), fills, fill_of);
        }
        shares
    }

    pub fn due<'a>(&'a self, cluster: &'a Cluster) -> Vec<Due<'a>> {
        let counts = self.participants.all.iter().zip(&self.common.counts);
        let due = counts.filter_map(|(participant, count)| {
            let plan = cluster.plans.get(&participant.key)?;
            let demand = participant.demand;
            let running =
                cluster.pods_of(&plan.owner).bound.iter().filter(|each| !each.pod.terminating);
            let lasting = running.filter(|each| participant.usable_nodes.contains(each.node_index));
            let lasting = participant.kept + saturating_count(lasting.count());
            Some(Due { plan, replica: &participant.replica, count: *count, lasting, demand })
        });
        due.collect()
    }

    pub fn of_namespaces(&self, cluster: &Cluster) -> Vec<NamespaceShare> {
        namespaces::shares(cluster, &self.participants, &self.common.counts)
    }

    /// When a share is to be calculated again although nothing changes.
    pub fn next_refresh(&self, history: &ClaimHistory) -> Option<Duration> {
        self.recent.next_refresh(history.now())
    }

    /// Whether the share of a submitted Function would hold up other reviews.
    pub fn is_too_slow_for_review(&self, plan: &Plan) -> bool {
        self.steps_per_fill > REVIEW_STEPS && self.has_rivals(plan)
    }

    /// `None` when no other Function takes part. `capacity` is what the Function has room for beside
    /// the others' replicas as they run.
    pub fn share(
        &self,
        cluster: &Cluster,
        history: &ClaimHistory,
        plan: &Plan,
        replica: &PodInfo,
        capacity: u32,
    ) -> Option<Share> {
        if !self.has_rivals(plan) {
            return None;
        }
        let key = &plan.function.key;
        let stored = cluster.plans.get(key).filter(|stored| std::ptr::eq(stored.as_ref(), plan));
        let Some(stored) = stored else {
            // A review or a preview brings a plan of its own.
            return Some(Self::outcome_of_newcomer(cluster, history, plan)?.share(capacity));
        };
        let position = self.participants.position(key);
        if let Some(position) = position
            && self.has_unmet_demand(position)
        {
            return Some(Outcome::new(&self.participants, &self.common, position).share(capacity));
        }

        if let Some(recent) = self.recent.get(plan) {
            let share = recent.outcome.share(capacity);
            let ceiling = plan.policy.bound(&plan.function, share.count);
            if demand(cluster, history, plan, replica)
                .is_some_and(|demand| is_far_below(demand, ceiling))
            {
                self.recent.keep(recent.clone());
                return Some(share);
            }
        }
        let outcome = match position {
            Some(position) => self.outcome_if_greedy(position),
            None => Self::outcome_of_newcomer(cluster, history, plan)?,
        };
        let mut share = outcome.share(capacity);
        // A ceiling that fell to its demand for want of free room would make it look busy. Then
        // others owe it room, which raises the ceiling again, and so on for ever.
        let falls_to_demand = demand(cluster, history, plan, replica) == Some(share.count)
            && plan.stored_ceiling(&cluster.snapshot) > Some(share.count);
        if falls_to_demand && share.count > 0 && share.count < outcome.count {
            share.count += 1;
        }
        let calculated = history.now();
        self.recent.keep(Arc::new(RecentShare { plan: stored.clone(), outcome, calculated }));
        Some(share)
    }

    fn has_rivals(&self, plan: &Plan) -> bool {
        self.participants.all.iter().any(|participant| participant.key != plan.function.key)
    }

    /// If so, wanting everything would gain it nothing.
    fn has_unmet_demand(&self, position: usize) -> bool {
        let demand = self.participants.all[position].demand;
        demand.is_none_or(|demand| self.common.counts[position] < demand)
    }

    pub(super) fn representative(&self, position: usize) -> usize {
        let find = || like::representatives(&self.participants, &self.common);
        self.representatives.get_or_init(find)[position]
    }

    fn representative_key(&self, key: &Key) -> Option<&Key> {
        let position = self.participants.position(key)?;
        Some(&self.participants.all[self.representative(position)].key)
    }

    fn outcome_if_greedy(&self, position: usize) -> Outcome {
        let representative = self.representative(position);
        let fill = || Fill::new(&self.participants, Some(representative)).counts;
        let mut counts = Vec::clone(&self.greedy_counts.get_or_compute(&representative, fill));
        counts.swap(representative, position);
        Outcome::new(&self.participants, &Fill::of_counts(counts), position)
    }

    /// For a Function that does not take part, or not with this spec.
    fn outcome_of_newcomer(
        cluster: &Cluster,
        history: &ClaimHistory,
        plan: &Plan,
    ) -> Option<Outcome> {
        let key = &plan.function.key;
        let plans =
            enforced_plans(cluster).filter(|other| other.function.key != *key).chain([plan]);
        let participants = Participants::new(cluster, history, plans);
        let position = participants.position(key)?;
        let fill = Fill::new(&participants, Some(position));
        Some(Outcome::new(&participants, &fill, position))
    }
}

/// The HPA at most doubles the replicas in one step.
fn is_far_below(demand: u32, ceiling: u32) -> bool {
    demand.saturating_mul(2) < ceiling
}

fn enforced_plans(cluster: &Cluster) -> impl Iterator<Item = &Plan> {
    cluster.plans.all.iter().map(AsRef::as_ref).filter(|plan| plan.is_enforced())
}

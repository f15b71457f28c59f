//! Assumes each Pod in turn on the node that scores best, as the scheduler does.

use std::{hash::BuildHasher, sync::Arc};

use foldhash::quality::FixedState;

use super::feasible::FeasibleNodes;
use crate::{
    model::Pod,
    scheduling::{filter::Context, index::ClusterIndex, room::Room, scores::Scores},
};

/// The scheduler scores at least this many nodes for a Pod, if as many accept it.
const MIN_SAMPLE: usize = 100;
/// Many Pods together get no larger samples than this, unless each has only the least.
const MAX_SCORES: usize = 50_000;
/// How often a Pod is tried that later Pods could help.
const MAX_TRIES: usize = 8;

/// `pods` are in the order of the scheduler's queue.
pub fn assume_all(
    cluster: &ClusterIndex,
    room: &mut Room,
    feasible: FeasibleNodes,
    pods: &[&Arc<Pod>],
) {
    let sample = sample_size(cluster.node_count(), pods.len());
    let mut scheduler = Scheduler { cluster, feasible, scores: None, sample };
    let mut queue = pods.to_vec();
    for _ in 0..MAX_TRIES {
        let assumed_before = room.assumed_count();
        queue.retain(|pod| !scheduler.try_pod(room, pod) && scheduler.feasible.others_may_help());
        if room.assumed_count() == assumed_before {
            break;
        }
    }
}

/// The default of `percentageOfNodesToScore` falls from 50 to 5 as the cluster grows.
fn sample_size(nodes: usize, pods: usize) -> usize {
    let percentage = 50_usize.saturating_sub(nodes / 125).max(5);
    (nodes * percentage / 100).min(MAX_SCORES / pods.max(1)).max(MIN_SAMPLE)
}

struct Scheduler<'a> {
    cluster: &'a ClusterIndex,
    feasible: FeasibleNodes,
    /// Made for the first Pod that has a choice, since it reads every bound Pod.
    scores: Option<Scores>,
    sample: usize,
}

impl Scheduler<'_> {
    /// Returns whether the Pod has got a node.
    fn try_pod(&mut self, room: &mut Room, pod: &Arc<Pod>) -> bool {
        let Some(node_index) = self.choose(&Context::new(self.cluster, room), pod) else {
            return false;
        };
        room.place(pod, node_index);
        self.feasible.add_pod(self.cluster, &pod.info, node_index);
        if let Some(scores) = &mut self.scores {
            scores.add_pod(self.cluster, pod, node_index);
        }
        true
    }

    fn choose(&mut self, context: &Context, pod: &Pod) -> Option<usize> {
        let nodes = self.feasible.find(context, &pod.info, self.sample);
        if nodes.len() <= 1 {
            return nodes.first().copied();
        }
        let scores = self.scores.get_or_insert_with(|| Scores::new(context));
        let totals = scores.of(context, &pod.info, &nodes);
        let highest = totals.iter().max()?;
        let best = nodes.into_iter().zip(&totals).filter(|(_, total)| *total == highest);
        // The scheduler picks at random. A hash does so too, and gives one cluster one answer.
        let turn = context.room.assumed_count();
        let ties = FixedState::with_seed(0);
        best.map(|(node_index, _)| node_index)
            .max_by_key(|node_index| ties.hash_one((turn, *node_index)))
    }
}

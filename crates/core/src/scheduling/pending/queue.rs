//! The scheduler's queue, and what becomes of it.

use std::{cmp::Reverse, sync::Arc};

use super::{all_choices, best_score, feasible::FeasibleNodes, other_schedulers::OtherSchedulers};
use crate::{
    fission::Owners,
    model::{HashSet, Pod, Tier},
    scheduling::{
        filter::Context,
        index::{BoundPod, ClusterIndex},
        simulation::Simulation,
    },
};

pub struct Simulations {
    /// Never empty.
    pub all: Vec<Simulation>,
    /// Whether the scheduler had too many choices to follow each, so that its scores were followed.
    pub estimated: bool,
    /// The addresses of the waiting Pods that take no room although there may be some.
    pub stuck: HashSet<usize>,
    /// The addresses of the Unschedulable Pods that a node accepts as it stands, stuck or not.
    pub turned_down_with_room: HashSet<usize>,
}

/// The Pods that the scheduler is trying to place, apart from replicas that only borrow room.
pub fn waiting_pods<'a>(
    cluster: &'a ClusterIndex,
    managed: &'a Owners,
) -> impl Iterator<Item = &'a Arc<Pod>> {
    let unbound = cluster.snapshot.unbound.iter();
    let queued = unbound.filter(|pod| !pod.terminating && !pod.is_gated());
    queued.filter(|pod| !managed.owns(pod) || pod.info.tier == Some(Tier::Base))
}

/// An Unschedulable Pod that has room is stuck, unless it `awaits_retry` because that room is new.
pub fn simulate<'a>(
    cluster: &ClusterIndex,
    managed: &Owners,
    mut start: Simulation,
    waiting: impl Iterator<Item = &'a Arc<Pod>>,
    awaits_retry: impl Fn(&Pod) -> bool,
) -> Simulations {
    let mut stuck = HashSet::default();
    let mut nominated = Vec::new();
    let mut queue = Vec::new();
    let other_schedulers = OtherSchedulers::new(&cluster.snapshot);
    for pod in waiting {
        if let Some(node_index) = nominated_node(cluster, pod) {
            assume_nominated(cluster, managed, &mut start, pod, node_index);
            nominated.push(BoundPod { node_index, pod: pod.clone() });
        } else if other_schedulers.neglect(pod) {
            stuck.insert(pod.address());
        } else {
            queue.push(pod);
        }
    }
    queue.sort_by_key(|pod| (Reverse(pod.info.priority), pod.created, pod.arrival));

    let mut feasible = FeasibleNodes::default();
    let context = Context::new(cluster, &start);
    queue.retain(|pod| feasible.has_candidates(&context, &pod.info));

    let mut turned_down_with_room = HashSet::default();
    for pod in find_turned_down_with_room(cluster, &nominated, &queue) {
        turned_down_with_room.insert(pod.address());
        if !awaits_retry(pod) {
            stuck.insert(pod.address());
        }
    }
    queue.retain(|pod| !stuck.contains(&pod.address()));

    if let Some(all) = all_choices::follow(cluster, &start, &queue) {
        return Simulations { all, estimated: false, stuck, turned_down_with_room };
    }
    let assumed_before = start.assumed_count();
    best_score::assume_all(cluster, &mut start, feasible, &queue);
    let estimated = start.assumed_count() > assumed_before;
    Simulations { all: vec![start], estimated, stuck, turned_down_with_room }
}

fn nominated_node(cluster: &ClusterIndex, pod: &Pod) -> Option<usize> {
    cluster.snapshot.position(pod.nominated.as_ref()?)
}

/// Each is judged alone, as the scheduler saw it: beside nominated Pods and their victims both.
fn find_turned_down_with_room<'p>(
    cluster: &ClusterIndex,
    nominated: &[BoundPod],
    queue: &[&'p Arc<Pod>],
) -> Vec<&'p Arc<Pod>> {
    let mut pods: Vec<_> = queue.iter().copied().filter(|pod| pod.is_unschedulable()).collect();
    if pods.is_empty() {
        return pods;
    }
    let mut simulation = Simulation::new(cluster);
    for nominee in nominated {
        simulation.assume(&nominee.pod, nominee.node_index);
    }
    let context = Context::new(cluster, &simulation);
    let mut feasible = FeasibleNodes::default();
    pods.retain(|pod| !feasible.find(&context, &pod.info, 1).is_empty());
    pods
}

/// The Pod takes the room of its terminating victims, and is not charged beside them.
fn assume_nominated(
    cluster: &ClusterIndex,
    managed: &Owners,
    simulation: &mut Simulation,
    pod: &Arc<Pod>,
    node_index: usize,
) {
    simulation.assume(pod, node_index);
    let neighbours = &cluster.snapshot.nodes[node_index].pods;
    let mut terminating: Vec<_> = neighbours.iter().filter(|each| each.terminating).collect();
    terminating.sort_by_key(|each| each.is_preempted());
    if simulation.free.is_short(node_index, pod.amounts()) {
        simulation.displaces_replicas |=
            neighbours.of_functions.iter().any(|each| managed.owns(each));
    }
    while simulation.free.is_short(node_index, pod.amounts())
        && let Some(victim) = terminating.pop()
    {
        simulation.release(&BoundPod { node_index, pod: victim.clone() });
    }
}

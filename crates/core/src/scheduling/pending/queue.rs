//! The scheduler's queue, and what becomes of it.

use std::{cmp::Reverse, sync::Arc};

use super::{best_score, feasible::FeasibleNodes, other_schedulers::OtherSchedulers};
use crate::{
    fission::Owners,
    model::{HashSet, Pod, Tier},
    scheduling::{
        filter::Context,
        index::{BoundPod, ClusterIndex},
        room::Room,
    },
};

#[derive(Default)]
pub struct Queue {
    /// Whether a Pod was given the node that scores best, where the scheduler may choose another.
    pub is_estimated: bool,
    /// Whether a nominated Pod takes room that replicas hold.
    pub displaces_replicas: bool,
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
pub fn place_waiting<'a>(
    cluster: &ClusterIndex,
    managed: &Owners,
    room: &mut Room,
    waiting: impl Iterator<Item = &'a Arc<Pod>>,
    awaits_retry: impl Fn(&Pod) -> bool,
) -> Queue {
    let mut stuck = HashSet::default();
    let mut nominated = Vec::new();
    let mut displaces_replicas = false;
    let mut queue = Vec::new();
    let other_schedulers = OtherSchedulers::new(&cluster.snapshot);
    for pod in waiting {
        if let Some(node_index) = nominated_node(cluster, pod) {
            displaces_replicas |= assume_nominated(cluster, managed, room, pod, node_index);
            nominated.push(BoundPod { node_index, pod: pod.clone() });
        } else if other_schedulers.neglect(pod) {
            stuck.insert(pod.address());
        } else {
            queue.push(pod);
        }
    }
    queue.sort_by_key(|pod| (Reverse(pod.info.priority), pod.created, pod.arrival));

    let mut feasible = FeasibleNodes::default();
    let context = Context::new(cluster, room);
    queue.retain(|pod| feasible.has_candidates(&context, &pod.info));

    let mut turned_down_with_room = HashSet::default();
    for pod in find_turned_down_with_room(cluster, &nominated, &queue) {
        turned_down_with_room.insert(pod.address());
        if !awaits_retry(pod) {
            stuck.insert(pod.address());
        }
    }
    queue.retain(|pod| !stuck.contains(&pod.address()));

    let assumed_before = room.assumed_count();
    best_score::assume_all(cluster, room, feasible, &queue);
    let is_estimated = room.assumed_count() > assumed_before;
    Queue { is_estimated, displaces_replicas, stuck, turned_down_with_room }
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
    let mut room = Room::new(cluster);
    for nominee in nominated {
        room.place(&nominee.pod, nominee.node_index);
    }
    let context = Context::new(cluster, &room);
    let mut feasible = FeasibleNodes::default();
    pods.retain(|pod| !feasible.find(&context, &pod.info, 1).is_empty());
    pods
}

/// The Pod takes the room of its terminating victims, and is not charged beside them. Returns whether
/// those may be replicas.
fn assume_nominated(
    cluster: &ClusterIndex,
    managed: &Owners,
    room: &mut Room,
    pod: &Arc<Pod>,
    node_index: usize,
) -> bool {
    room.place(pod, node_index);
    let neighbours = &cluster.snapshot.nodes[node_index].pods;
    let mut terminating: Vec<_> = neighbours.iter().filter(|each| each.terminating).collect();
    terminating.sort_by_key(|each| each.is_preempted());
    let displaces_replicas = room.free.is_short(node_index, pod.amounts())
        && neighbours.of_functions.iter().any(|each| managed.owns(each));
    while room.free.is_short(node_index, pod.amounts())
        && let Some(victim) = terminating.pop()
    {
        room.remove(&BoundPod { node_index, pod: victim.clone() });
    }
    displaces_replicas
}

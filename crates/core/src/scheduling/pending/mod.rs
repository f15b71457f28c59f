//! Gives room to waiting Pods before any replica gets it.
//!
//! The scheduler picks among nodes by score, with random ties. Where the choices are few, each is
//! followed, and a verdict takes the lowest. Otherwise each Pod goes to the first node that accepts it.

mod all_choices;
mod first_fit;

use std::{cmp::Reverse, sync::Arc};

use self::first_fit::FirstFit;
use super::{
    index::{BoundPod, ClusterIndex},
    simulation::Simulation,
};
use crate::{
    fission::Owners,
    model::{Pod, Tier},
};

pub struct Simulations {
    /// Never empty.
    pub all: Vec<Simulation>,
    /// Whether the scheduler had too many choices to follow each.
    pub incomplete: bool,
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

pub fn simulate<'a>(
    cluster: &ClusterIndex,
    managed: &Owners,
    waiting: impl Iterator<Item = &'a Arc<Pod>>,
) -> Simulations {
    let mut start = Simulation::new(cluster);
    let mut queue = Vec::new();
    for pod in waiting {
        match pod.nominated.as_ref().and_then(|node| cluster.snapshot.position(node)) {
            Some(node_index) => assume_nominated(cluster, managed, &mut start, pod, node_index),
            None => queue.push(pod),
        }
    }
    // A workload's Pods have similar names, so the stable sort keeps them together.
    queue.sort_by_key(|pod| Reverse(pod.info.priority));

    assume_in_free_room(cluster, start, &queue)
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
        simulation.displaces_replicas |= neighbours.indexed.iter().any(|each| managed.owns(each));
    }
    while simulation.free.is_short(node_index, pod.amounts())
        && let Some(victim) = terminating.pop()
    {
        simulation.release(&BoundPod { node_index, pod: victim.clone() });
    }
}

fn assume_in_free_room(
    cluster: &ClusterIndex,
    mut simulation: Simulation,
    queue: &[&Arc<Pod>],
) -> Simulations {
    let mut first_fit = FirstFit::new(cluster);
    let mut pods = queue.to_vec();
    pods.retain(|pod| first_fit.has_candidates(&simulation, pod));
    if let Some(all) = all_choices::follow(cluster, &simulation, &pods) {
        return Simulations { all, incomplete: false };
    }
    let assumed_before = simulation.assumed_count();
    first_fit.assume_all(&mut simulation, &pods);
    Simulations { incomplete: simulation.assumed_count() > assumed_before, all: vec![simulation] }
}

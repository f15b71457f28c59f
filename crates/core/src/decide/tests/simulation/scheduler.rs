//! kube-scheduler: its queue and preemption. Scores are replaced by chance.

use std::cmp::Reverse;

use fastrand::Rng;

use crate::testing::cluster_model::{
    cluster::{Cluster, NodeState, Pod},
    filters::fits,
};

#[derive(Default)]
pub struct Scheduled {
    pub bound: Vec<Pod>,
    pub preempted: usize,
}

/// Tries each unbound Pod once.
pub fn sync(cluster: &mut Cluster, rng: &mut Rng) -> Scheduled {
    let mut queue: Vec<Pod> =
        cluster.pods.iter().filter(|pod| pod.node.is_none()).copied().collect();
    queue.sort_by_key(|pod| Reverse(pod.class.priority));
    let mut scheduled = Scheduled::default();
    for queued in queue {
        // An earlier Pod may have taken its nomination.
        let pod = *cluster.pod_mut(queued.id);
        if let Some(node) = choose_node(cluster, &pod, rng) {
            let bound = Pod { node: Some(node), nominated: None, unschedulable: false, ..pod };
            *cluster.pod_mut(pod.id) = bound;
            scheduled.bound.push(bound);
            let name = cluster.pod_name(&pod);
            cluster.changed(format_args!("{name} is bound to n{node}"));
            continue;
        }
        if !pod.unschedulable {
            cluster.pod_mut(pod.id).unschedulable = true;
            let name = cluster.pod_name(&pod);
            cluster.changed(format_args!("{name} is Unschedulable"));
        }
        if pod.class.preempts && !waits_for_victims(cluster, &pod) {
            scheduled.preempted += preempt(cluster, &pod, rng);
        }
    }
    scheduled
}

/// The bound Pods, and those nominated for this node that the Pod does not outrank.
fn obstacles(cluster: &Cluster, pod: &Pod, node: usize) -> Vec<Pod> {
    let mut obstacles = Vec::with_capacity(cluster.pods.len());
    for other in cluster.pods.iter().filter(|other| other.id != pod.id) {
        if other.node.is_some() {
            obstacles.push(*other);
        } else if other.nominated == Some(node) && other.class.priority >= pod.class.priority {
            obstacles.push(Pod { node: Some(node), ..*other });
        }
    }
    obstacles
}

fn choose_node(cluster: &Cluster, pod: &Pod, rng: &mut Rng) -> Option<usize> {
    let is_feasible = |node: &usize| fits(cluster, pod, *node, &obstacles(cluster, pod, *node));
    let feasible: Vec<usize> = (0..cluster.nodes.len()).filter(is_feasible).collect();
    let is_preferred = |node: &usize| {
        let wanted = cluster.preferred_nodes.iter().filter(|each| **each == (pod.workload, *node));
        let siblings = cluster.pods_of(pod.workload, pod.revision);
        siblings.filter(|sibling| sibling.node == Some(*node)).count() < wanted.count()
    };
    let nominated = pod.nominated.filter(|node| feasible.contains(node));
    nominated.or(feasible.iter().copied().find(is_preferred)).or_else(|| rng.choice(feasible))
}

fn waits_for_victims(cluster: &Cluster, pod: &Pod) -> bool {
    let Some(node) = pod.nominated else { return false };
    cluster.nodes[node].state == NodeState::Schedulable
        && cluster.pods.iter().any(|other| {
            other.node == Some(node) && other.preempted && other.class.priority < pod.class.priority
        })
}

fn preempt(cluster: &mut Cluster, pod: &Pod, rng: &mut Rng) -> usize {
    let mut candidates = Vec::new();
    for node in 0..cluster.nodes.len() {
        if let Some(victims) = victims_on(cluster, pod, node) {
            candidates.push((node, victims));
        }
    }
    rng.shuffle(&mut candidates);
    let highest = |victims: &[Pod]| victims.iter().map(|victim| victim.class.priority).max();
    let best = candidates.into_iter().min_by_key(|(_, victims)| (highest(victims), victims.len()));

    let nominated = best.as_ref().map(|(node, _)| *node);
    if nominated != pod.nominated {
        cluster.pod_mut(pod.id).nominated = nominated;
        let name = cluster.pod_name(pod);
        cluster.changed(format_args!("{name} is nominated for {nominated:?}"));
    }
    let Some((_, mut victims)) = best else { return 0 };
    for other in &mut cluster.pods {
        if other.nominated == nominated && other.class.priority < pod.class.priority {
            other.nominated = None;
        }
    }
    for victim in &victims {
        cluster.pod_mut(victim.id).preempted = true;
    }
    victims.retain(Pod::is_live);
    for victim in &victims {
        cluster.delete(victim, "preempted");
        cluster.preempted.push(*victim);
    }
    victims.len()
}

/// Takes every Pod of lower priority off the node, and puts back as many as it can, highest first.
fn victims_on(cluster: &Cluster, pod: &Pod, node: usize) -> Option<Vec<Pod>> {
    let is_outranked =
        |other: &Pod| other.node == Some(node) && other.class.priority < pod.class.priority;
    let (mut outranked, mut staying): (Vec<Pod>, Vec<Pod>) =
        obstacles(cluster, pod, node).into_iter().partition(is_outranked);
    if outranked.is_empty() || !fits(cluster, pod, node, &staying) {
        return None;
    }
    outranked.sort_by_key(|other| Reverse(other.class.priority));
    let mut victims = Vec::new();
    for other in outranked {
        staying.push(other);
        if !fits(cluster, pod, node, &staying) {
            victims.extend(staying.pop());
        }
    }
    Some(victims)
}

//! The scheduling rules that scenarios use: resources, node selectors and anti-affinity.

use super::cluster::{Cluster, NodeState, Pod};

/// Whether the Pod may go on the node, were `others` all the Pods that there are.
pub fn fits(cluster: &Cluster, pod: &Pod, node: usize, others: &[Pod]) -> bool {
    let spec = &cluster.nodes[node].spec;
    let selector = cluster.template(pod).node_selector.as_ref();
    if cluster.nodes[node].state != NodeState::Schedulable
        || selector.is_some_and(|(label, value)| spec.label(label) != value)
    {
        return false;
    }
    let mut requested = pod.size;
    for other in others {
        if other.node == Some(node) {
            requested = requested + other.size;
        }
    }
    requested.fits_in(spec.size) && !others.iter().any(|other| repels(cluster, pod, node, other))
}

/// Whether the anti-affinity of either keeps the Pod off the node.
pub fn repels(cluster: &Cluster, pod: &Pod, node: usize, other: &Pod) -> bool {
    let Some(other_node) = other.node else { return false };
    let avoids = |owner: &Pod, target: &Pod| {
        let Some((label, function)) = &cluster.template(owner).anti_affinity else { return false };
        *function == cluster.template(target).name
            && cluster.nodes[node].spec.label(label) == cluster.nodes[other_node].spec.label(label)
    };
    avoids(pod, other) || avoids(other, pod)
}

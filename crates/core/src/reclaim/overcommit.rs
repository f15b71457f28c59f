//! The replicas whose room is gone although they still run.
//!
//! Each Function's capacity feels the whole of a node's shortage. Here they share it, so that no
//! more replicas end than it takes.

use std::sync::Arc;

use super::{donors::Donors, fewest::is_covered};
use crate::{
    cluster::Cluster,
    fission::{MinFree, Owner},
    model::{HashMap, HashSet, Pod, Tier},
    plan::Plan,
    scheduling::ClusterIndex,
};

#[derive(Default)]
pub struct Overcommit(HashMap<Owner, Vec<Arc<Pod>>>);

impl Overcommit {
    pub fn new(cluster: &Cluster) -> Self {
        let mut donors = Donors::new(cluster, cluster.room());
        let mut trial = cluster.trial();
        for owner in cluster.plans.managed.iter() {
            for replica in cluster.pods_of(owner).bound.iter().filter(|each| each.pod.terminating) {
                trial.remove(replica);
            }
        }
        let preempting = nodes_under_preemption(cluster);
        let mut by_owner = HashMap::<_, Vec<_>>::default();
        for node_index in (0..cluster.node_count()).filter(|node| cluster.node(*node).ready) {
            if preempting.contains(&node_index) {
                continue;
            }
            // Overcommitment concerns every replica, and `min-free` those whose policy it is.
            let mut policies = vec![MinFree::default()];
            for candidate in &donors.by_node[node_index] {
                let min_free = min_free_of(&donors, *candidate);
                if !policies.contains(&min_free) {
                    policies.push(min_free);
                }
            }
            for min_free in policies {
                let victims = victims_on(&trial, &donors, node_index, min_free);
                donors.take(&victims);
                for victim in victims.iter().map(|victim| &donors.candidates[*victim]) {
                    trial.remove(victim.replica);
                    let owner = donors.all[victim.donor].plan.owner.clone();
                    by_owner.entry(owner).or_default().push(victim.replica.pod.clone());
                }
            }
        }
        Self(by_owner)
    }

    /// First those on nodes that are gone.
    pub fn replicas_of<'a>(&'a self, cluster: &'a ClusterIndex, plan: &Plan) -> Vec<&'a Arc<Pod>> {
        let pods = cluster.pods_of(&plan.owner);
        let mut lost: Vec<_> = pods.unplaced.iter().collect();
        lost.retain(|pod| pod.is_running() && plan.tier_of(pod) != Some(Tier::Base));
        lost.extend(self.0.get(&plan.owner).into_iter().flatten());
        lost
    }
}

/// The scheduler deletes its victims one by one. Until it is done, the nominated Pod only seems
/// to lack room.
fn nodes_under_preemption(cluster: &Cluster) -> HashSet<usize> {
    let mut nodes = HashSet::default();
    for assumed in cluster.room().assumed_pods.all() {
        let mut neighbours = cluster.snapshot.nodes[assumed.node_index].pods.iter();
        if assumed.pod.nominated.is_some() && neighbours.any(|pod| pod.is_preempted()) {
            nodes.insert(assumed.node_index);
        }
    }
    nodes
}

fn min_free_of(donors: &Donors, candidate: usize) -> MinFree {
    donors.all[donors.candidates[candidate].donor].plan.policy.min_free
}

fn victims_on(
    cluster: &Cluster,
    donors: &Donors,
    node_index: usize,
    min_free: MinFree,
) -> Vec<usize> {
    let allocatable = &cluster.node(node_index).allocatable;
    let free = &cluster.room().free;
    let mut shortage = Vec::new();
    for (resource, amount) in allocatable.iter() {
        shortage.push(min_free.get(resource).of(amount) - free.get(node_index, resource));
    }
    if is_covered(&shortage) {
        return Vec::new();
    }
    let frees = |pod: &Pod| -> Vec<i128> {
        allocatable.iter().map(|(resource, _)| pod.amounts().of(resource)).collect()
    };
    let mut offered = donors.by_node[node_index].clone();
    offered.retain(|candidate| {
        let helps = frees(donors.pod(*candidate))
            .iter()
            .zip(&shortage)
            .any(|(freed, short)| *freed > 0 && *short > 0);
        let is_concerned = min_free.is_zero() || min_free_of(donors, *candidate) == min_free;
        helps && is_concerned && donors.is_available(*candidate)
    });
    donors.cover(shortage, offered.iter().copied(), frees, Vec::new()).unwrap_or(offered)
}

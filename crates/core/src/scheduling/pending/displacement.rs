//! Gives Pods that the scheduler gave up on the room of replicas that they outrank.

use std::sync::Arc;

use super::first_fit::FirstFit;
use crate::{
    fission::Owners,
    model::{HashSet, Pod, Tier},
    scheduling::{index::ClusterIndex, simulation::Simulation},
};

/// `pods` are in the order of their priority. Those that the simulation has assumed are passed over.
pub fn assume_in_place_of_replicas(
    cluster: &ClusterIndex,
    managed: &Owners,
    simulation: &mut Simulation,
    pods: &[&Arc<Pod>],
) {
    if pods.is_empty() {
        return;
    }
    let assumed = simulation.assumed_pods.all().iter();
    let assumed: HashSet<_> = assumed.map(|assumed| &assumed.pod.key).collect();
    let pods: Vec<_> = pods.iter().copied().filter(|pod| !assumed.contains(&pod.key)).collect();

    let mut replicas: Vec<_> =
        managed.iter().flat_map(|owner| &cluster.pods_of(owner).bound).collect();
    replicas.retain(|replica| replica.pod.info.tier != Some(Tier::Base));
    replicas.sort_by_cached_key(|replica| replica.pod.info.priority);
    let count_outranked = |pod: &Pod| {
        replicas.partition_point(|replica| replica.pod.info.priority < pod.info.priority)
    };

    for peers in pods.chunk_by(|a, b| count_outranked(a) == count_outranked(b)) {
        let outranked = &replicas[..count_outranked(peers[0])];
        if outranked.is_empty() {
            break;
        }
        let priority = peers[0].info.priority;
        let is_outranked = |pod: &Pod| {
            pod.info.priority < priority && pod.info.tier != Some(Tier::Base) && managed.owns(pod)
        };
        let assumed_before = simulation.assumed_count();
        for replica in outranked {
            simulation.free.release(replica.node_index, replica.pod.amounts());
        }
        FirstFit::new(cluster, &is_outranked).assume_all(simulation, peers);
        for replica in outranked {
            simulation.free.reserve(replica.node_index, replica.pod.amounts());
        }
        simulation.displaces_replicas |= simulation.assumed_count() > assumed_before;
    }
}

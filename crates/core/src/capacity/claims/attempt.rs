//! A cut that has been decided for one claim.

use std::sync::Arc;

use super::claim::Donation;
use crate::{
    capacity::{plan::Plans, replicas},
    fission::Owner,
    model::{HashSet, Key, Pod},
    scheduling::ClusterIndex,
};

#[derive(Debug, Clone)]
pub struct Attempt {
    pub donors: Vec<DonorCut>,
    /// The claim's, when the cut was decided.
    pub progress: u32,
}

#[derive(Debug, Clone)]
pub struct DonorCut {
    pub function: Key,
    pub owner: Owner,
    pub victims: HashSet<Key>,
    /// Before the cut.
    pub running: u32,
    pub level: u32,
}

impl Attempt {
    /// Whether any replica has begun to end. From then on the choice of victims stands.
    pub fn has_begun(&self, cluster: &ClusterIndex, plans: &Plans) -> bool {
        self.donors.iter().any(|donor| {
            donor.running_now(cluster, plans) < donor.running
                || donor.running_victims(cluster).count() < donor.victims.len()
        })
    }

    /// Whether the cut has had all its effect, even if the ReplicaSet ended other replicas.
    pub fn has_finished(&self, cluster: &ClusterIndex, plans: &Plans) -> bool {
        self.donors.iter().all(|donor| {
            let pods = || cluster.pods_of(&donor.owner).iter();
            let victims_are_gone = !pods().any(|pod| donor.victims.contains(&pod.key));
            victims_are_gone
                || (donor.running_now(cluster, plans) <= donor.level
                    && !pods().any(|pod| pod.terminating))
        })
    }

    pub fn running_victims<'a>(
        &'a self,
        cluster: &'a ClusterIndex,
    ) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.donors.iter().flat_map(|donor| donor.running_victims(cluster))
    }

    pub fn donations(&self, cluster: &ClusterIndex) -> Vec<Donation> {
        let donation = |donor: &DonorCut| Donation {
            owner: donor.owner.clone(),
            victims: donor.running_victims(cluster).cloned().collect(),
            held_at: Some(donor.level),
        };
        self.donors.iter().map(donation).collect()
    }
}

impl DonorCut {
    fn running_now(&self, cluster: &ClusterIndex, plans: &Plans) -> u32 {
        plans.get(&self.function).map_or(0, |plan| replicas::running(cluster, plan))
    }

    fn running_victims<'a>(
        &'a self,
        cluster: &'a ClusterIndex,
    ) -> impl Iterator<Item = &'a Arc<Pod>> {
        let pods = cluster.pods_of(&self.owner).iter();
        pods.filter(|pod| pod.is_running() && self.victims.contains(&pod.key))
    }
}

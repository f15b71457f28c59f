//! A cut that has been decided for one claim.

use std::sync::Arc;

use super::claim::Donation;
use crate::{
    cluster::{Cluster, replicas},
    fission::Owner,
    model::{HashSet, Key, Pod},
    scheduling::saturating_count,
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
    pub fn has_begun(&self, cluster: &Cluster) -> bool {
        self.donors.iter().any(|donor| {
            donor.running_now(cluster) < donor.running
                || donor.running_victims(cluster).count() < donor.victims.len()
        })
    }

    /// Whether the cut has had all its effect, even if the ReplicaSet ended other replicas.
    pub fn has_finished(&self, cluster: &Cluster) -> bool {
        self.donors.iter().all(|donor| {
            let pods = || cluster.pods_of(&donor.owner).iter();
            let victims_are_gone = !pods().any(|pod| donor.victims.contains(&pod.key));
            victims_are_gone
                || (donor.running_now(cluster) <= donor.level && !pods().any(|pod| pod.terminating))
        })
    }

    /// Whether its victims are marked and still run, because other replicas went first: they were
    /// preempted, say, or not Ready. A new cut would end the victims.
    pub fn was_overtaken(&self, cluster: &Cluster) -> bool {
        let mut spared = self.running_victims(cluster).peekable();
        spared.peek().is_some()
            && spared.all(|victim| victim.deletion_cost < 0)
            && self.has_finished(cluster)
    }

    pub fn running_victims<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.donors.iter().flat_map(|donor| donor.running_victims(cluster))
    }

    pub fn donations(&self, cluster: &Cluster) -> Vec<Donation> {
        let donation = |donor: &DonorCut| Donation {
            owner: donor.owner.clone(),
            victims: donor.running_victims(cluster).cloned().collect(),
            held_at: Some(donor.own_level(cluster)),
        };
        self.donors.iter().map(donation).collect()
    }
}

impl DonorCut {
    /// `level` also counts the victims of other claims. Those that still run are theirs to ask for.
    fn own_level(&self, cluster: &Cluster) -> u32 {
        let as_decided = self.running.saturating_sub(saturating_count(self.victims.len()));
        let still_to_end = saturating_count(self.running_victims(cluster).count());
        let from_now = self.running_now(cluster).saturating_sub(still_to_end);
        as_decided.min(from_now).max(self.level)
    }

    fn running_now(&self, cluster: &Cluster) -> u32 {
        cluster.plans.get(&self.function).map_or(0, |plan| replicas::running(cluster, plan))
    }

    fn running_victims<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Arc<Pod>> {
        let pods = cluster.pods_of(&self.owner).iter();
        pods.filter(|pod| pod.is_running() && self.victims.contains(&pod.key))
    }
}

//! What surplus room could serve, by exhaustive search.

use super::{
    admission,
    cluster::{Cluster, Pod, count},
    filters,
};
use crate::model::Tier;

/// The Pods as they will be once terminating replicas are gone and nominated Pods are bound.
///
/// A preempted Pod's room is its preemptor's. Any other terminating Pod keeps its node: its grace
/// has no bound, and a claim is promised the room promptly, so it need not wait for that Pod.
pub fn lasting_pods(cluster: &Cluster) -> Vec<Pod> {
    let is_replica = |pod: &Pod| cluster.workloads[pod.workload].managed_floor().is_some();
    let lasting =
        cluster.pods.iter().filter(|pod| pod.is_live() || !(is_replica(pod) || pod.preempted));
    lasting.map(|pod| Pod { node: pod.node.or(pod.nominated), ..*pod }).collect()
}

/// Whether an unbound Pod, or a ReplicaSet's next, is owed room that surplus replicas hold.
pub fn is_claimant(cluster: &Cluster, pod: &Pod) -> bool {
    let Some(floor) = cluster.workloads[pod.workload].managed_floor() else {
        return true;
    };
    if let Some(tier) = pod.tier {
        return tier == Tier::Base;
    }
    let siblings = cluster.pods_of(pod.workload, pod.revision);
    count(siblings.filter(|sibling| sibling.node.is_some() || sibling.id < pod.id)) < floor
}

/// The surplus replicas among `pods`, from which victims may be chosen.
pub struct Surplus<'a> {
    cluster: &'a Cluster,
    pods: &'a [Pod],
    /// By workload, how many may end.
    spare: Vec<u32>,
}

impl<'a> Surplus<'a> {
    /// That of every Function but the claimant's own.
    pub fn for_claimant(cluster: &'a Cluster, pods: &'a [Pod], claimant: &Pod) -> Self {
        let mut surplus = Self::above(cluster, pods, |_| 0);
        surplus.spare[claimant.workload] = 0;
        surplus
    }

    /// What each Function runs beyond both its base replicas and `kept`.
    pub fn above(cluster: &'a Cluster, pods: &'a [Pod], kept: impl Fn(usize) -> u32) -> Self {
        let mut spare = vec![0; cluster.workloads.len()];
        for (workload, owner) in cluster.workloads.iter().enumerate() {
            if let Some(floor) = owner.managed_floor() {
                let running =
                    pods.iter().filter(|pod| pod.workload == workload && pod.is_running());
                spare[workload] = count(running).saturating_sub(floor.max(kept(workload)));
            }
        }
        Self { cluster, pods, spare }
    }

    /// The fewest victims that let the Pod go on this node.
    fn fewest_on_node(&self, pod: &Pod, node: usize) -> Option<usize> {
        let is_in_the_way = |other: &Pod| {
            other.node == Some(node) || filters::repels(self.cluster, pod, node, other)
        };
        self.fewest(is_in_the_way, &|staying| filters::fits(self.cluster, pod, node, staying))
    }

    pub fn could_place(&self, pod: &Pod) -> bool {
        (0..self.cluster.nodes.len()).any(|node| self.fewest_on_node(pod, node).is_some())
    }

    /// The fewest victims that get a Pod which does not exist yet admitted, and onto this node.
    pub fn fewest_to_start_on(&self, pod: &Pod, node: usize) -> Option<usize> {
        self.fewest(|_| true, &|staying| {
            admission::quota_will_admit(self.cluster, pod, staying)
                && filters::fits(self.cluster, pod, node, staying)
        })
    }

    /// The fewest victims that get a Pod admitted. `None` too if not even an empty node would take it.
    pub fn fewest_to_admit(&self, pod: &Pod) -> Option<usize> {
        (0..self.cluster.nodes.len()).find(|node| filters::fits(self.cluster, pod, *node, &[]))?;
        self.fewest(|_| true, &|staying| admission::quota_will_admit(self.cluster, pod, staying))
    }

    /// Whether one choice of victims gets a Pod that does not exist yet admitted and placed.
    pub fn could_admit_and_place(&self, pod: &Pod) -> bool {
        let starts = |staying: &[Pod]| {
            let mut nodes = 0..self.cluster.nodes.len();
            admission::quota_will_admit(self.cluster, pod, staying)
                && nodes.any(|node| filters::fits(self.cluster, pod, node, staying))
        };
        self.fewest(|_| true, &starts).is_some()
    }

    /// `suffices` is given the Pods that stay. Ending one more must never make it false.
    pub fn fewest(
        &self,
        is_relevant: impl Fn(&Pod) -> bool,
        suffices: &dyn Fn(&[Pod]) -> bool,
    ) -> Option<usize> {
        let may_end = |pod: &Pod| {
            pod.is_running()
                && pod.tier != Some(Tier::Base)
                && self.spare[pod.workload] > 0
                && is_relevant(pod)
        };
        let (mut candidates, mut staying): (Vec<Pod>, Vec<Pod>) =
            self.pods.iter().partition(|pod| may_end(pod));
        candidates.sort_by_key(|pod| (pod.workload, pod.node));
        // Replicas of one Function on one node are interchangeable.
        let groups: Vec<&[Pod]> =
            candidates.chunk_by(|a, b| (a.workload, a.node) == (b.workload, b.node)).collect();
        search(&groups, &mut self.spare.clone(), &mut staying, suffices)
    }
}

/// Tries every number of victims from each group.
fn search(
    groups: &[&[Pod]],
    spare: &mut [u32],
    staying: &mut Vec<Pod>,
    suffices: &dyn Fn(&[Pod]) -> bool,
) -> Option<usize> {
    if !suffices(staying) {
        return None;
    }
    let Some((group, rest)) = groups.split_first() else { return Some(0) };
    let workload = group[0].workload;
    let spare_before = spare[workload];
    let staying_before = staying.len();
    let mut fewest = None;
    for victims in 0..=group.len().min(spare_before as usize) {
        if fewest.is_some_and(|fewest| fewest <= victims) {
            break;
        }
        spare[workload] = spare_before - u32::try_from(victims).unwrap();
        staying.extend(&group[victims..]);
        if let Some(further) = search(rest, spare, staying, suffices) {
            fewest = Some(fewest.unwrap_or(usize::MAX).min(victims + further));
        }
        staying.truncate(staying_before);
    }
    spare[workload] = spare_before;
    fewest
}

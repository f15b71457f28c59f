//! Whether victims were needed, by a search of every way to start the Pods that wait.

use super::outcome::{Outcome, Property};
use crate::testing::cluster_model::{
    admission,
    cluster::{Cluster, Pod, count},
    filters,
    oracle::{self, Surplus},
};

/// A Pod that is owed room.
#[derive(Clone, Copy)]
struct Need {
    pod: Pod,
    needs_quota: bool,
    needs_node: bool,
}

/// `new` are those of the `victims` that have just become due.
pub fn check(cluster: &Cluster, victims: &[Pod], new: &[Pod], outcome: &mut Outcome) {
    let is_hungry = |index: usize| {
        let function = cluster.workloads[index].function.as_ref();
        function.is_some_and(|each| each.spec.managed && each.demand > cluster.running(index))
    };
    // Whether such a cut is fair shows at rest.
    let others =
        (0..cluster.workloads.len()).filter(|index| new.iter().any(|pod| pod.workload != *index));
    if cluster.fair_sharing && others.into_iter().any(is_hungry) {
        return outcome.add("cuts that may be for a share", 1);
    }
    let (pods, needs) = needs(cluster);
    let without = |victims: &[Pod], spared: Option<&Pod>| -> Vec<Pod> {
        pods.iter().filter(|pod| !victims.contains(pod) || Some(*pod) == spared).copied().collect()
    };
    let served: Vec<_> = choices(&needs)
        .into_iter()
        .filter(|some| start(cluster, some, &without(victims, None)))
        .collect();
    let is_needed = |victim: &Pod| {
        served.iter().any(|some| !start(cluster, some, &without(victims, Some(victim))))
    };
    let names = |pods: &[Pod]| pods.iter().map(|pod| cluster.pod_name(pod)).collect::<Vec<_>>();

    let earlier: Vec<_> = victims.iter().filter(|victim| !new.contains(victim)).copied().collect();
    if served.iter().all(|some| start(cluster, some, &without(&earlier, None))) {
        return outcome.violate(
            Property::HopelessClaimsCostNothing,
            format!("{:?} let no Pod start", names(new)),
        );
    }
    outcome.add("cuts for several Pods", (needs.len() > 1).into());
    outcome.add("cuts with several victims", (new.len() > 1).into());
    outcome
        .add("cuts across Functions", new.iter().any(|pod| pod.workload != new[0].workload).into());
    let is_repelled = |victim: &Pod| {
        needs.iter().any(|need| {
            victim.node.is_some_and(|node| filters::repels(cluster, &need.pod, node, victim))
        })
    };
    outcome.add("cuts for anti-affinity", new.iter().any(is_repelled).into());

    if let [need] = needs[..] {
        let surplus = Surplus::for_claimant(cluster, &pods, &need.pod);
        let fewest = surplus.fewest(|_| true, &|staying| start(cluster, &needs, staying));
        let fewest =
            fewest.or_else(|| surplus.fewest_to_admit(&need.pod).filter(|_| need.needs_quota));
        if fewest.is_none_or(|fewest| fewest < victims.len()) {
            outcome.violate(
                Property::VictimsAreFewest,
                format!("{:?} end, and {fewest:?} would do", names(victims)),
            );
        }
    } else if let Some(spare) = new.iter().find(|victim| !is_needed(victim)) {
        // Pods are planned one at a time. So a later one's victim, if it is larger or on another
        // node, can leave room that would have done for both.
        if victims.iter().any(|victim| (victim.node, victim.size) != (spare.node, spare.size)) {
            return outcome.add("cuts for several Pods that could spare a victim", 1);
        }
        outcome.violate(
            Property::VictimsAreFewest,
            format!("{} can be spared", cluster.pod_name(spare)),
        );
    }
}

/// The Pods that last, without the Pending ones that are owed nothing, and those that are owed room.
fn needs(cluster: &Cluster) -> (Vec<Pod>, Vec<Need>) {
    let mut pods = oracle::lasting_pods(cluster);
    let is_replica = |pod: &Pod| cluster.workloads[pod.workload].managed_floor().is_some();
    pods.retain(|pod| pod.node.is_some() || !is_replica(pod) || oracle::is_claimant(cluster, pod));
    let waiting = pods.iter().filter(|pod| pod.node.is_none());
    let mut needs: Vec<_> =
        waiting.map(|pod| Need { pod: *pod, needs_quota: false, needs_node: true }).collect();
    for (index, workload) in cluster.workloads.iter().enumerate() {
        let revision = workload.revision();
        let replica_set = &workload.replica_sets[revision];
        if replica_set.refusal.is_some() {
            let wanted = replica_set.replicas.min(workload.managed_floor().unwrap_or(u32::MAX));
            let missing = wanted.saturating_sub(count(cluster.pods_of(index, revision)));
            let pod = admission::next_pod(cluster, index, revision);
            needs.extend(vec![Need { pod, needs_quota: true, needs_node: true }; missing as usize]);
        }
    }
    (pods, needs)
}

/// Every choice among them. A Pod that a quota admits takes its room there, also without a node.
fn choices(needs: &[Need]) -> Vec<Vec<Need>> {
    let Some((first, rest)) = needs.split_first() else { return vec![Vec::new()] };
    let mut all = Vec::new();
    for choice in choices(rest) {
        all.push([&[*first], &choice[..]].concat());
        if first.needs_quota {
            all.push([&[Need { needs_node: false, ..*first }], &choice[..]].concat());
        }
        all.push(choice);
    }
    all
}

/// Whether they can all start together.
fn start(cluster: &Cluster, needs: &[Need], pods: &[Pod]) -> bool {
    let Some((Need { pod, needs_quota, needs_node }, rest)) = needs.split_first() else {
        return true;
    };
    if *needs_quota && !admission::quota_will_admit(cluster, pod, pods) {
        return false;
    }
    let start_rest = |node| {
        let mut pods = pods.to_vec();
        pods.retain(|other| *needs_quota || other.id != pod.id);
        pods.push(Pod { node, ..*pod });
        start(cluster, rest, &pods)
    };
    if !needs_node {
        return start_rest(None);
    }
    (0..cluster.nodes.len())
        .any(|node| filters::fits(cluster, pod, node, pods) && start_rest(Some(node)))
}

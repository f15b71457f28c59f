//! Serves Unschedulable Pods, and workloads whose Pods a quota refuses.

use std::cmp::Reverse;

use super::{
    claim::{Claim, ClaimId, ClaimState, Claims},
    history::ClaimHistory,
    node_search::NodeChoice,
    planner::{Claimant, Planner},
    queue,
};
use crate::{
    cluster::Cluster,
    model::{HashSet, Pod, PodInfo, Shared, Tier},
    scheduling::BoundPod,
};

/// Places the Pods that are served in the cluster, in place of their victims.
pub fn serve_pods(cluster: &mut Cluster, history: &ClaimHistory) -> Claims {
    let mut claims = Claims::default();
    let mut requests = queue::requests(cluster);
    // If the scheduler can find a Pod room by itself, no replica ends for it.
    let has_room = cluster.room().assumed_addresses();
    let mut begun = history.begun(cluster);
    requests.retain(|(claim, _)| {
        let address = claim.pod.address();
        let lacks_room = !has_room.contains(&address) && !cluster.queue.stuck.contains(&address);
        lacks_room || begun.contains_key(&claim.id)
    });
    if requests.is_empty() {
        return claims;
    }
    let open: HashSet<_> = requests.iter().map(|(claim, _)| claim.id.clone()).collect();
    begun.retain(|id, _| open.contains(id) || matches!(id, ClaimId::FairShare(_)));

    // Among equals, the room of a cut that has begun is its own claim's.
    requests.sort_by_key(|(claim, _)| {
        (Reverse(claim.pod.info.priority), !begun.contains_key(&claim.id))
    });

    let mut planner = Planner::new(cluster, begun.values().copied());
    let mut unservable = HashSet::default();
    for (mut claim, pods) in requests {
        let attempt = begun.get(&claim.id).copied();
        let may_cut = planner.resume(&mut claim, attempt, history);
        claim.state = if history.is_suspended(&claim.id, &claim.pod) {
            ClaimState::Suspended
        } else if has_room.contains(&claim.pod.address()) {
            ClaimState::Served
        } else if matches!(claim.id, ClaimId::Quota(..)) {
            serve_workload(&mut planner, &mut claim, pods, may_cut)
        } else {
            serve_pod(&mut planner, &mut claim, may_cut, &mut unservable)
        };
        claims.push(claim);
    }

    // Replicas that are ending for no claim still hold their room when capacity is counted.
    let Planner { removed, placed, trial, .. } = planner;
    cluster.reserved = trial.reserved;
    cluster.displaces_replicas |= !removed.is_empty();
    for replica in &removed {
        cluster.remove(replica);
    }
    for BoundPod { pod, node_index } in &placed {
        cluster.place(pod, *node_index);
    }
    claims
}

/// `unservable` spares a search for each further Pod of a workload.
fn serve_pod(
    planner: &mut Planner,
    claim: &mut Claim,
    may_cut: bool,
    unservable: &mut HashSet<Shared<PodInfo>>,
) -> ClaimState {
    let pod = claim.pod.clone();
    if may_cut && unservable.contains(&pod.info) {
        return ClaimState::Unservable;
    }
    if !planner.begin_search() {
        return ClaimState::Deferred;
    }
    let claimant = Claimant {
        pod: &pod,
        to_create: 0,
        may_take: &|_| may_cut,
        surplus_of: None,
        siblings: None,
    };
    let Some(choice) = planner.search(&claimant) else {
        if may_cut {
            unservable.insert(pod.info.clone());
        }
        return ClaimState::Unservable;
    };
    let can_preempt = can_preempt(planner, &pod, &choice);
    planner.commit(claim, &claimant, &choice);
    if !can_preempt {
        let surplus_priority = planner.cluster.plans.surplus_priority;
        claim.evicts = pod.preempts
            && !choice.victims.is_empty()
            && surplus_priority.is_some_and(|priority| priority < pod.info.priority);
        return ClaimState::Served;
    }
    // The scheduler gets its chance first.
    claim.waits = true;
    let mut victims = choice.victims.iter().map(|victim| planner.donors.pod(*victim));
    if victims.any(|victim| victim.info.tier != Some(Tier::Surplus)) {
        return ClaimState::Served;
    }
    claim.donations.retain(|donation| donation.held_at.is_some());
    ClaimState::Preempting
}

/// The scheduler preempts only Pods of a lower priority, and only on the node that it is to use.
fn can_preempt(planner: &Planner, pod: &Pod, choice: &NodeChoice) -> bool {
    let is_preemptible = |victim: &usize| {
        let replica = planner.donors.candidates[*victim].replica;
        replica.node_index == choice.node_index && replica.pod.info.priority < pod.info.priority
    };
    pod.preempts && !choice.victims.is_empty() && choice.victims.iter().all(is_preemptible)
}

/// As many of its missing Pods as can be served are.
fn serve_workload(
    planner: &mut Planner,
    claim: &mut Claim,
    missing: u32,
    may_cut: bool,
) -> ClaimState {
    let pod = claim.pod.clone();
    let mut state = ClaimState::Unservable;
    for served in 0..missing {
        if !planner.begin_search() {
            return if served == 0 { ClaimState::Deferred } else { state };
        }
        // Once the quota has room the Pod will be created, and can then ask for a node itself.
        let fits_quotas = planner.fits_quotas(&pod);
        let claimant = Claimant {
            pod: &pod,
            to_create: missing - served,
            may_take: &|_| may_cut && !fits_quotas,
            surplus_of: None,
            siblings: None,
        };
        match planner.search(&claimant) {
            Some(choice) => planner.commit(claim, &claimant, &choice),
            // Once it exists, it may preempt other Pods than replicas, or be given a new node.
            None if planner.cluster.fits_if_empty(&pod.info, 0..planner.cluster.node_count()) => {
                let Some(victims) = planner.cover_quotas(&claimant, Vec::new()) else { break };
                planner.end(claim, &victims);
                planner.trial.quotas.charge(&pod);
            }
            // No replica ends to keep room in the quota for a Pod that no node would take.
            None if fits_quotas => {}
            None => break,
        }
        planner.trial.reserved.entry(pod.key.namespace.clone()).or_default().push(pod.clone());
        state = ClaimState::Served;
    }
    state
}

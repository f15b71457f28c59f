//! What is remembered of claims between passes: how long each has lasted, and what was cut for it.

use std::{sync::Arc, time::Duration};

use super::{
    attempt::{Attempt, DonorCut},
    claim::{Claim, ClaimId, ClaimState},
    retries::Retries,
};
use crate::{
    cluster::{Cluster, replicas},
    fission::Owner,
    ledger::{Kind, Snapshot},
    model::{HashMap, HashSet, Key, Node, Pod},
};

/// From the end of the last victim until a cut is undone.
const PATIENCE: Duration = Duration::from_secs(30);
/// The longest that the ReplicaSet controller waits before it tries again.
const MAX_BACKOFF: Duration = Duration::from_secs(1000);
const SUSPENSION: Duration = Duration::from_mins(10);
/// The cuts for one claim, where others keep taking the room that is freed.
const MAX_ATTEMPTS: u32 = 5;

/// Times are measured from any fixed start. With the default, every cut is due at once.
#[derive(Debug, Clone, Default)]
pub struct ClaimHistory {
    yield_after: Duration,
    now: Duration,
    entries: HashMap<ClaimId, Entry>,
    /// As they were when a claim was last suspended.
    nodes: Arc<[Arc<Node>]>,
    /// Since when a quota has been seen to refuse each Deployment's Pods.
    refused_since: HashMap<Key, Duration>,
    retries: Retries,
}

#[derive(Debug, Clone)]
struct Entry {
    since: Duration,
    /// Since when it has needed its latest cut.
    planned: Duration,
    attempts: u32,
    phase: Phase,
}

#[derive(Debug, Clone)]
enum Phase {
    Waiting,
    /// The cut is due. Each pass chooses its victims afresh.
    Decided(Arc<Attempt>),
    Begun {
        attempt: Arc<Attempt>,
        pod: Arc<Pod>,
        undo_at: Option<Duration>,
        /// Whether the planner sees what now bars the claim. Then it needs no suspension to keep
        /// from cutting again.
        is_barred: bool,
    },
    Suspended {
        pod: Arc<Pod>,
        until: Duration,
    },
}

/// A cut that did not let its claim start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UndoneCut {
    pub claim: ClaimId,
    /// Those whose ceilings go back up.
    pub functions: Vec<Key>,
}

impl ClaimHistory {
    pub fn new(yield_after: Duration) -> Self {
        Self { yield_after, ..Self::default() }
    }

    /// The time that it was last told.
    pub(crate) fn now(&self) -> Duration {
        self.now
    }

    /// Before each pass. Returns the cuts that are undone now.
    pub fn advance(&mut self, snapshot: &Snapshot, now: Duration) -> Vec<UndoneCut> {
        self.now = now;
        self.lift_suspensions(snapshot);
        self.note_refusals(snapshot);
        let mut undone = Vec::new();
        for (id, entry) in &mut self.entries {
            let Phase::Begun { attempt, pod, undo_at: Some(undo_at), is_barred } = &entry.phase
            else {
                continue;
            };
            let has_started =
                matches!(id, ClaimId::Pod(key) if snapshot.unbound.get(key).is_none());
            if now < *undo_at || has_started {
                continue;
            }
            let functions = attempt.donors.iter().map(|donor| donor.function.clone()).collect();
            undone.push(UndoneCut { claim: id.clone(), functions });
            entry.phase = if *is_barred {
                Phase::Waiting
            } else {
                Phase::Suspended { pod: pod.clone(), until: now + SUSPENSION }
            };
            entry.attempts = 0;
        }
        if !undone.is_empty() {
            self.nodes = snapshot.nodes.iter().map(|entry| entry.node.clone()).collect();
        }
        undone
    }

    fn note_refusals(&mut self, snapshot: &Snapshot) {
        let earlier = std::mem::take(&mut self.refused_since);
        for deployment in snapshot.catalog.deployments.iter().filter(|each| each.exceeded_quota) {
            let since = earlier.get(&deployment.key).copied().unwrap_or(self.now);
            self.refused_since.insert(deployment.key.clone(), since);
        }
    }

    fn lift_suspensions(&mut self, snapshot: &Snapshot) {
        let nodes_changed = !snapshot.nodes.iter().map(|entry| &entry.node).eq(self.nodes.iter());
        for entry in self.entries.values_mut() {
            if let Phase::Suspended { until, .. } = entry.phase
                && (nodes_changed || self.now >= until)
            {
                entry.phase = Phase::Waiting;
            }
        }
        if nodes_changed {
            self.nodes = Arc::default();
        }
    }

    /// While the view of the cluster is not current, no claim is known to last or to have failed.
    pub fn pause(&mut self) {
        self.entries.retain(|_, entry| match &mut entry.phase {
            Phase::Waiting => false,
            Phase::Begun { undo_at, .. } => {
                *undo_at = None;
                true
            }
            Phase::Decided(_) | Phase::Suspended { .. } => true,
        });
    }

    /// When a pass is needed although nothing changes.
    pub fn next_deadline(&self) -> Option<Duration> {
        let deadlines = self.entries.values().filter_map(|entry| match entry.phase {
            Phase::Waiting => Some(entry.planned + self.yield_after),
            Phase::Decided(_) => None,
            Phase::Begun { undo_at, .. } => undo_at,
            Phase::Suspended { until, .. } => Some(until),
        });
        deadlines.chain(self.retries.deadlines()).filter(|deadline| *deadline > self.now).min()
    }

    /// Of the claims that replicas were to end for, suspended ones too.
    pub fn longest_wait(&self) -> Duration {
        let claims = self.entries.iter().filter(|(id, _)| !matches!(id, ClaimId::Node(_)));
        claims.map(|(_, entry)| self.now.saturating_sub(entry.since)).max().unwrap_or_default()
    }

    /// Whether `--yield-seconds` have passed since it needed this cut.
    pub(crate) fn has_lasted(&self, id: &ClaimId) -> bool {
        let planned = self.entries.get(id).map_or(self.now, |entry| entry.planned);
        self.now >= planned + self.yield_after
    }

    pub(crate) fn is_due(&self, claim: &Claim) -> bool {
        if !claim.waits || self.yield_after.is_zero() {
            return true;
        }
        !claim.follows_a_cut && self.has_lasted(&claim.id)
    }

    /// Whether it still waits although replicas have ended for it.
    pub(crate) fn has_given_up_on(&self, pod: &Pod) -> bool {
        pod.is_unschedulable() && self.is_suspended(&ClaimId::Pod(pod.key.clone()), pod)
    }

    pub(super) fn is_suspended(&self, id: &ClaimId, pod: &Pod) -> bool {
        match self.entries.get(id).map(|entry| &entry.phase) {
            Some(Phase::Suspended { pod: known, .. }) => {
                known.info == pod.info && known.created == pod.created
            }
            _ => false,
        }
    }

    /// Whether the room that an Unschedulable Pod has is so new that it may not have been tried.
    pub(crate) fn awaits_retry(&self, pod: &Pod) -> bool {
        let entry = self.entries.get(&ClaimId::Pod(pod.key.clone()));
        entry.is_some_and(|entry| matches!(entry.phase, Phase::Begun { .. }))
            || self.retries.is_expected(pod, self.now)
    }

    /// After a pass. `with_room` has the addresses of the Unschedulable Pods that a node accepts.
    pub(crate) fn observe_room(&mut self, snapshot: &Snapshot, with_room: &HashSet<usize>) {
        let pods = snapshot.unbound.iter().filter(|pod| pod.is_unschedulable());
        let pods = pods.map(|pod| (pod.as_ref(), with_room.contains(&pod.address())));
        self.retries.observe(pods, self.now);
    }

    pub(crate) fn has_suspended(&self, id: &ClaimId) -> bool {
        self.entries.get(id).is_some_and(|entry| matches!(entry.phase, Phase::Suspended { .. }))
    }

    pub(super) fn suspended(&self) -> impl Iterator<Item = &ClaimId> {
        self.entries.keys().filter(|id| self.has_suspended(id))
    }

    pub(super) fn may_try_again(&self, id: &ClaimId) -> bool {
        self.entries.get(id).is_none_or(|entry| entry.attempts < MAX_ATTEMPTS)
    }

    /// The cuts for which replicas have begun to end.
    pub(super) fn begun(&self, cluster: &Cluster) -> HashMap<ClaimId, &Attempt> {
        let mut begun = HashMap::default();
        for (id, entry) in &self.entries {
            let attempt = match &entry.phase {
                Phase::Decided(attempt) if attempt.has_begun(cluster) => attempt,
                Phase::Begun { attempt, .. } => attempt,
                _ => continue,
            };
            begun.insert(id.clone(), attempt.as_ref());
        }
        begun
    }

    /// After a pass. `levels` has the ceiling that is written for each Function with a cut, and
    /// `nodes` the nodes whose room is gone.
    pub(crate) fn observe<'a>(
        &mut self,
        cluster: &Cluster,
        claims: impl Iterator<Item = &'a Claim>,
        levels: &HashMap<&Owner, (&Key, u32)>,
        nodes: impl Iterator<Item = &'a ClaimId>,
    ) {
        let pass = Observation { cluster, levels };
        let mut entries = HashMap::default();
        for claim in claims {
            entries.extend(self.next_entry(&pass, claim).map(|entry| (claim.id.clone(), entry)));
        }
        for id in nodes {
            entries.insert(id.clone(), self.entry_or_new(id));
        }
        self.entries = entries;
    }

    fn entry_or_new(&self, id: &ClaimId) -> Entry {
        let new =
            || Entry { since: self.now, planned: self.now, attempts: 0, phase: Phase::Waiting };
        self.entries.get(id).cloned().unwrap_or_else(new)
    }

    /// `None` forgets the claim.
    fn next_entry(&self, pass: &Observation, claim: &Claim) -> Option<Entry> {
        let is_known = self.entries.contains_key(&claim.id);
        let mut entry = self.entry_or_new(&claim.id);
        if claim.state == ClaimState::Suspended {
            return Some(entry);
        }
        if let Phase::Decided(attempt) = &entry.phase
            && attempt.has_begun(pass.cluster)
        {
            let attempt = attempt.clone();
            let pod = claim.pod.clone();
            entry.phase = Phase::Begun { attempt, pod, undo_at: None, is_barred: false };
            entry.attempts += 1;
        }
        if let Phase::Begun { attempt, undo_at, is_barred, .. } = &mut entry.phase {
            *is_barred = claim.state == ClaimState::Unservable
                && entry.attempts < MAX_ATTEMPTS
                && claim.victims().next().is_none();
            let has_finished = attempt.has_finished(pass.cluster);
            if has_finished && claim.progress > attempt.progress {
                entry.attempts = 0;
            } else if !claim.has_new_victims() {
                if has_finished && undo_at.is_none() {
                    *undo_at = Some(self.now + self.patience(pass.cluster, &claim.id));
                }
                return Some(entry);
            }
            entry.planned = self.now;
        }

        entry.phase = Phase::Waiting;
        if claim.has_new_victims() {
            if self.is_due(claim) {
                entry.phase = Phase::Decided(Arc::new(pass.attempt(claim)));
            }
            return Some(entry);
        }
        let may_need_a_cut = claim.state == ClaimState::Deferred || claim.takes_room();
        (is_known && may_need_a_cut).then_some(entry)
    }

    /// The ReplicaSet controller doubles its pause after each refusal by a quota, so its next try can
    /// be as far off as its first is past.
    fn patience(&self, cluster: &Cluster, id: &ClaimId) -> Duration {
        let deployment = match id {
            ClaimId::Quota(Kind::Deployment, deployment) => Some(deployment),
            // Its status does not say since when.
            ClaimId::Quota(..) => return PATIENCE + MAX_BACKOFF,
            ClaimId::FairShare(function) => {
                cluster.plans.get(function).and_then(|plan| Some(&plan.deployment.as_ref()?.key))
            }
            _ => None,
        };
        match deployment.and_then(|key| self.refused_since.get(key)) {
            Some(since) => PATIENCE + self.now.saturating_sub(*since).min(MAX_BACKOFF),
            None => PATIENCE,
        }
    }
}

struct Observation<'a> {
    cluster: &'a Cluster,
    levels: &'a HashMap<&'a Owner, (&'a Key, u32)>,
}

impl Observation<'_> {
    fn attempt(&self, claim: &Claim) -> Attempt {
        let mut donors = Vec::new();
        for donation in claim.donations.iter().filter(|donation| donation.held_at.is_none()) {
            let Some((function, level)) = self.levels.get(&donation.owner) else { continue };
            let Some(plan) = self.cluster.plans.get(function) else { continue };
            donors.push(DonorCut {
                function: Key::clone(function),
                owner: donation.owner.clone(),
                victims: donation.victims.iter().map(|victim| victim.key.clone()).collect(),
                running: replicas::running(self.cluster, plan),
                level: *level,
            });
        }
        Attempt { donors, progress: claim.progress }
    }
}

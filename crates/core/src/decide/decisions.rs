//! What a pass has decided, and the verdict of any other Function on the same cluster.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use self::coverage::Gap;
use super::{
    pass::decide,
    report::Report,
    sizing::{self, Purpose},
    verdict::Verdict,
};
use crate::{
    cluster::{Cluster, MalformedWeight, coverage, namespace_weight},
    fission::Owner,
    ledger::Snapshot,
    model::{HashMap, Hpa, Name, Pod, PodInfo},
    plan::{Plan, Plans, Settings, Sharing, Unknown},
    reclaim::{Claim, ClaimHistory, Claims},
    scheduling::{NodeFit, Room, pending},
    share::{NamespaceShare, Shares},
};

pub struct Decisions {
    pub plans: Arc<Plans>,
    /// For every opted-in Function, sorted by key.
    pub reports: Arc<[Report]>,
    /// With its waiting Pods placed, and the victims of their claims removed.
    pub cluster: Cluster,
    pub(super) history: ClaimHistory,
    pub(super) claims: Claims,
    /// `None` when Functions are sized independently.
    pub(crate) shares: Option<Shares>,
    pub(super) gaps_of_waiting: BTreeSet<Gap>,
    hpas: HashMap<Owner, Arc<Hpa>>,
}

/// A verdict's detail for each node.
pub struct FitDetail<'a> {
    pub info: PodInfo,
    /// In the order of the snapshot's nodes.
    pub fits: Vec<NodeFit>,
    room: &'a Room,
}

impl FitDetail<'_> {
    /// What neither a bound nor a waiting Pod takes.
    pub fn free(&self, node_index: usize, resource: &Name) -> i128 {
        self.room.free.get(node_index, resource)
    }

    /// The number of waiting Pods that were given room.
    pub fn waiting(&self) -> usize {
        self.room.assumed_count()
    }
}

impl Decisions {
    /// Of a cluster that is seen once. Every cut is due.
    pub fn at_once(snapshot: Snapshot, settings: &Arc<Settings>) -> Self {
        decide(snapshot, settings, &ClaimHistory::default(), None)
    }

    /// Still without reports.
    pub(super) fn new(
        cluster: Cluster,
        history: ClaimHistory,
        claims: Claims,
        shares: Option<Shares>,
    ) -> Self {
        let mut hpas = HashMap::default();
        for hpa in cluster.snapshot.hpas.iter() {
            if let Some(uid) = hpa.owner.clone() {
                hpas.insert(Owner { namespace: hpa.key.namespace.clone(), uid }, hpa.clone());
            }
        }
        Self {
            plans: cluster.plans.clone(),
            reports: Arc::default(),
            gaps_of_waiting: coverage::gaps_of_waiting(&cluster),
            cluster,
            history,
            claims,
            shares,
            hpas,
        }
    }

    /// For the cluster after a change to this one. Only a Pod that is stuck here is stuck there,
    /// and not one that the change adds or gives room.
    #[must_use]
    pub fn after_change(&self, snapshot: Snapshot) -> Self {
        let mut history = ClaimHistory::default();
        history.observe_room(&snapshot, &self.cluster.queue.turned_down_with_room);
        decide(snapshot, &self.plans.settings, &history, None)
    }

    /// When inherited shares need another pass although nothing changes, in the history's time.
    pub fn next_refresh(&self) -> Option<Duration> {
        self.shares.as_ref()?.next_refresh(&self.history)
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.cluster.snapshot
    }

    /// Why no Function has a known capacity.
    pub fn unknown_reason(&self) -> Option<Unknown> {
        self.cluster.unknown_reason()
    }

    /// The number of waiting Pods that get no room.
    pub fn stranded(&self) -> usize {
        let assumed = self.cluster.room().assumed_addresses();
        let waiting = pending::waiting_pods(&self.cluster, &self.plans.managed);
        let stuck = &self.cluster.queue.stuck;
        let addresses = waiting.map(|pod| pod.address());
        addresses.filter(|address| !assumed.contains(address) && !stuck.contains(address)).count()
    }

    /// The number of waiting Pods that get no room because they would not use it.
    pub fn stuck(&self) -> usize {
        self.cluster.queue.stuck.len()
    }

    /// Those of Pods, of Deployments that a quota refuses, and of Functions that are owed their share.
    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter()
    }

    /// Of the namespaces with a managed Function, by name. Empty unless namespaces share.
    pub fn namespace_shares(&self) -> Vec<NamespaceShare> {
        self.shares.as_ref().map(|shares| shares.of_namespaces(&self.cluster)).unwrap_or_default()
    }

    /// `None` unless namespaces share.
    pub fn namespace_weight(&self, namespace: &Name) -> Option<Result<u32, MalformedWeight>> {
        let counts = self.plans.settings.sharing == Sharing::Namespace;
        counts.then(|| namespace_weight::read(&self.cluster, namespace))
    }

    /// Whether every rule that the scheduler applies to the Pod is followed here.
    pub fn is_modelled(&self, pod: &PodInfo) -> bool {
        coverage::is_complete(&self.cluster, pod)
    }

    /// The Function's own Pods.
    pub fn pods(&self, plan: &Plan) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.cluster.pods_of(&plan.owner).iter()
    }

    /// Its own, or else any that has its label.
    pub fn hpa(&self, plan: &Plan) -> Option<&Arc<Hpa>> {
        plan.own_hpa(&self.cluster.snapshot).or_else(|| self.hpas.get(&plan.owner))
    }

    pub fn verdict(&self, plan: &Plan) -> Verdict {
        self.verdict_for(plan, Purpose::Report)
    }

    /// On a large cluster, it leaves the Function's fair share to the next pass.
    pub fn verdict_for_review(&self, plan: &Plan) -> Verdict {
        self.verdict_for(plan, Purpose::Review)
    }

    /// The one place where a verdict is made.
    fn verdict_for(&self, plan: &Plan, purpose: Purpose) -> Verdict {
        if !plan.refusals.is_empty() {
            return Verdict::Refused(plan.refusals.clone());
        }
        let replica = match self.cluster.replica(plan) {
            Ok(replica) => replica,
            Err(unknown) => return Verdict::Unknown(unknown),
        };
        Verdict::Sized(Box::new(sizing::size(self, plan, replica, purpose)))
    }

    pub fn fit_detail(&self, plan: &Plan) -> Option<FitDetail<'_>> {
        let info = self.cluster.replica_info(plan, self.cluster.replica(plan).ok()?);
        let fit = self.cluster.count(&self.cluster.fit_request(plan, &info));
        Some(FitDetail { info, fits: fit.by_node(), room: self.cluster.room() })
    }
}

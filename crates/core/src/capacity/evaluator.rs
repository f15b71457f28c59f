//! Makes every verdict, from one snapshot.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::{
    ceiling::{self, FairSharing, Purpose},
    claims::{Claim, ClaimHistory},
    coverage,
    fair_share::NamespaceShare,
    namespace_weight::{self, MalformedWeight},
    plan::{Plan, Plans},
    settings::{Settings, Sharing},
    state::ClusterState,
    unknown::Unknown,
    verdict::Verdict,
};
use crate::{
    fission::Owner,
    ledger::Snapshot,
    model::{HashMap, Hpa, Name, Pod, PodInfo},
    scheduling::{ClusterIndex, NodeFit, Simulation, pending},
};

pub struct Evaluator {
    pub plans: Arc<Plans>,
    pub(super) state: ClusterState,
    hpas: HashMap<Owner, Arc<Hpa>>,
    fair_sharing: OnceLock<FairSharing>,
}

/// A verdict's detail for each node.
pub struct FitDetail<'a> {
    pub info: PodInfo,
    /// In the order of the snapshot's nodes.
    pub fits: Vec<NodeFit>,
    simulation: &'a Simulation,
}

impl FitDetail<'_> {
    /// What neither a bound nor a waiting Pod takes.
    pub fn free(&self, node_index: usize, resource: &Name) -> i128 {
        self.simulation.free.get(node_index, resource)
    }

    /// The number of waiting Pods that were given room.
    pub fn waiting(&self) -> usize {
        self.simulation.assumed_count()
    }
}

impl Evaluator {
    /// Without a history, every cut is due.
    pub fn new(snapshot: Snapshot, settings: &Arc<Settings>) -> Self {
        Self::with_history(snapshot, settings, &ClaimHistory::default())
    }

    pub fn with_history(
        snapshot: Snapshot,
        settings: &Arc<Settings>,
        history: &ClaimHistory,
    ) -> Self {
        let plans = Plans::new(snapshot.catalog.clone(), settings.clone(), None);
        Self::of(ClusterIndex::new(snapshot), Arc::new(plans), history)
    }

    /// For a later snapshot. It spares the work for Functions and nodes that are as they were, and
    /// for shares that are recent enough.
    #[must_use]
    pub fn next(&self, snapshot: Snapshot, history: &ClaimHistory) -> Self {
        let mut plans = self.plans.clone();
        if !Arc::ptr_eq(&plans.catalog, &snapshot.catalog) {
            let settings = plans.settings.clone();
            plans = Arc::new(Plans::new(snapshot.catalog.clone(), settings, Some(&plans)));
        }
        let mut next = Self::of(self.state.cluster.next(snapshot), plans, history);
        next.state.inherit(&self.state);
        if let Some(sharing) = self.fair_sharing.get() {
            let earlier = Some((&self.state, &sharing.shares));
            next.fair_sharing = OnceLock::from(FairSharing::new(&next.state, earlier));
        }
        next
    }

    fn of(cluster: ClusterIndex, plans: Arc<Plans>, history: &ClaimHistory) -> Self {
        let mut hpas = HashMap::default();
        for hpa in cluster.snapshot.hpas.iter() {
            if let Some(uid) = hpa.owner.clone() {
                hpas.insert(Owner { namespace: hpa.key.namespace.clone(), uid }, hpa.clone());
            }
        }
        let state = ClusterState::new(cluster, plans.clone(), history.clone());
        Self { plans, state, hpas, fair_sharing: OnceLock::new() }
    }

    /// For the cluster after a change to this one. Only a Pod that is stuck here is stuck there,
    /// and not one that the change adds or gives room.
    #[must_use]
    pub fn after_change(&self, snapshot: Snapshot) -> Self {
        let mut history = ClaimHistory::default();
        history.observe_room(&snapshot, &self.state.simulations.turned_down_with_room);
        Self::with_history(snapshot, &self.plans.settings, &history)
    }

    /// When inherited shares need another pass although nothing changes, in the history's time.
    pub fn next_refresh(&self) -> Option<Duration> {
        self.fair_sharing.get()?.shares.next_refresh(&self.state)
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.state.cluster.snapshot
    }

    /// Why no Function has a known capacity.
    pub fn unknown_reason(&self) -> Option<Unknown> {
        self.state.unknown_reason()
    }

    /// The number of waiting Pods that get no room, however the scheduler places the others.
    pub fn stranded(&self) -> usize {
        let simulations = self.state.simulations.all.iter();
        let Some(fullest) = simulations.max_by_key(|each| each.assumed_count()) else { return 0 };
        let assumed = fullest.assumed_addresses();
        let waiting = pending::waiting_pods(&self.state.cluster, &self.plans.managed);
        let stuck = &self.state.simulations.stuck;
        let addresses = waiting.map(|pod| pod.address());
        addresses.filter(|address| !assumed.contains(address) && !stuck.contains(address)).count()
    }

    /// The number of waiting Pods that get no room because they would not use it.
    pub fn stuck(&self) -> usize {
        self.state.simulations.stuck.len()
    }

    /// Those of Pods, of Deployments that a quota refuses, and of Functions that are owed their share.
    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        let for_shares = self.fair_sharing().into_iter().flat_map(|sharing| sharing.claims.iter());
        self.state.claims.iter().chain(for_shares)
    }

    fn fair_sharing(&self) -> Option<&FairSharing> {
        match self.plans.settings.sharing {
            Sharing::Independent => None,
            Sharing::Fair | Sharing::Namespace => {
                Some(self.fair_sharing.get_or_init(|| FairSharing::new(&self.state, None)))
            }
        }
    }

    /// Of the namespaces with a managed Function, by name. Empty unless namespaces share.
    pub fn namespace_shares(&self) -> Vec<NamespaceShare> {
        match self.fair_sharing() {
            Some(sharing) => sharing.shares.of_namespaces(&self.state),
            None => Vec::new(),
        }
    }

    /// `None` unless namespaces share.
    pub fn namespace_weight(&self, namespace: &Name) -> Option<Result<u32, MalformedWeight>> {
        let counts = self.plans.settings.sharing == Sharing::Namespace;
        counts.then(|| namespace_weight::read(&self.state.cluster, namespace))
    }

    /// Whether every rule that the scheduler applies to the Pod is followed here.
    pub fn is_modelled(&self, pod: &PodInfo) -> bool {
        coverage::is_complete(&self.state.cluster, pod)
    }

    /// The Function's own Pods.
    pub fn pods(&self, plan: &Plan) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.state.cluster.pods_of(&plan.owner).iter()
    }

    /// Its own, or else any that has its label.
    pub fn hpa(&self, plan: &Plan) -> Option<&Arc<Hpa>> {
        plan.own_hpa(&self.state.cluster.snapshot).or_else(|| self.hpas.get(&plan.owner))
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
        let replica = match self.state.replica(plan) {
            Ok(replica) => replica,
            Err(unknown) => return Verdict::Unknown(unknown),
        };
        Verdict::Sized(Box::new(ceiling::size(
            &self.state,
            self.fair_sharing(),
            plan,
            replica,
            purpose,
        )))
    }

    pub fn fit_detail(&self, plan: &Plan) -> Option<FitDetail<'_>> {
        let info = self.state.replica_info(plan, self.state.replica(plan).ok()?);
        let (fit, simulation) = self.state.lowest_fit(&self.state.fit_request(plan, &info));
        Some(FitDetail { info, fits: fit.by_node(), simulation })
    }
}

//! Makes every verdict, from one snapshot.

use std::sync::{Arc, OnceLock};

use super::{
    ceiling,
    fair_share::FairShare,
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
    scheduling::{NodeFit, Simulation, pending},
};

pub struct Evaluator {
    pub plans: Arc<Plans>,
    pub(super) state: ClusterState,
    hpas: HashMap<Owner, Arc<Hpa>>,
    fair_share: OnceLock<FairShare>,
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
    pub fn new(snapshot: Snapshot, settings: &Arc<Settings>, earlier: Option<&Arc<Plans>>) -> Self {
        let plans = match earlier {
            Some(plans) if Arc::ptr_eq(&plans.catalog, &snapshot.catalog) => plans.clone(),
            _ => {
                let earlier = earlier.map(Arc::as_ref);
                Arc::new(Plans::new(snapshot.catalog.clone(), settings.clone(), earlier))
            }
        };
        let mut hpas = HashMap::default();
        for hpa in snapshot.hpas.iter() {
            if let Some(uid) = hpa.owner.clone() {
                hpas.insert(Owner { namespace: hpa.key.namespace.clone(), uid }, hpa.clone());
            }
        }
        let state = ClusterState::new(snapshot, plans.clone());
        Self { plans, state, hpas, fair_share: OnceLock::new() }
    }

    /// Spares the work for nodes that are as they were.
    pub fn inherit(&mut self, earlier: &Self) {
        self.state.inherit(&earlier.state);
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
        let assumed = self.state.simulations.all.iter().map(Simulation::assumed_count).max();
        let waiting = pending::waiting_pods(&self.state.cluster, &self.plans.managed).count();
        waiting - assumed.unwrap_or(0)
    }

    /// The Function's own Pods.
    pub fn pods(&self, plan: &Plan) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.state.cluster.pods_of(&plan.owner).iter()
    }

    pub fn hpa(&self, plan: &Plan) -> Option<&Arc<Hpa>> {
        self.hpas.get(&plan.owner)
    }

    /// The one place where a verdict is made.
    pub fn verdict(&self, plan: &Plan) -> Verdict {
        if !plan.refusals.is_empty() {
            return Verdict::Refused(plan.refusals.clone());
        }
        let replica = match self.state.replica(plan) {
            Ok(replica) => replica,
            Err(unknown) => return Verdict::Unknown(unknown),
        };
        let fair_share = match self.plans.settings.sharing {
            Sharing::Independent => None,
            Sharing::Fair => Some(self.fair_share.get_or_init(|| FairShare::new(&self.state))),
        };
        Verdict::Sized(Box::new(ceiling::size(&self.state, fair_share, plan, replica)))
    }

    pub fn fit_detail(&self, plan: &Plan) -> Option<FitDetail<'_>> {
        let info = self.state.replica_info(plan, self.state.replica(plan).ok()?);
        let (fit, simulation) = self.state.lowest_fit(&self.state.fit_request(plan, &info));
        Some(FitDetail { info, fits: fit.by_node(), simulation })
    }
}

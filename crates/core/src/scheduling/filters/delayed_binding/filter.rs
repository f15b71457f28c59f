//! Each unbound claim needs a volume on the node: one that is free, or one that its class can make.

use std::sync::Arc;

use super::bindings::Bindings;
use crate::{
    ledger::Catalog,
    model::{HashSet, PodInfo},
    scheduling::{
        filter::{Context, Count, Effect, Filter, Input, Locality, NodeInfo},
        index::ClusterIndex,
        node_fit::{FitLimit, NodeFit, NodeReason},
        signature::Signature,
        volume_claims::{self, PvcState, UnboundClaim},
        volume_pool::VolumePool,
    },
};

pub static NO_VOLUME: NodeReason = NodeReason {
    describe: |_| "can get no volume for a claim".to_owned(),
    remedy: "Provide a volume on {nodes}, or widen its StorageClass's allowedTopologies.",
    effort: 70,
    keeps_running_replicas: false,
};

/// Of the first replica's different choices of volume, those on the smallest nodes are followed.
const MAX_CHOICES: usize = 64;

#[derive(Clone)]
pub struct DelayedBinding {
    claims: Arc<[UnboundClaim]>,
    bindings: Bindings,
    /// Whether other claims can take the volumes that these could have.
    competes: bool,
}

/// The smallest first, as the scheduler matches them.
fn unbound_claims(catalog: &Catalog, pod: &PodInfo) -> Vec<UnboundClaim> {
    let mut claims = Vec::<UnboundClaim>::new();
    for claim in volume_claims::of_pod(catalog, pod) {
        if let PvcState::Unbound(claim) = claim
            && (claim.key.is_none() || claims.iter().all(|other| other.key != claim.key))
        {
            claims.push(claim);
        }
    }
    claims.sort_by_key(|claim| claim.spec.size);
    claims
}

fn ephemeral_volumes_of_replicas(context: &Context) -> VolumePool {
    let catalog = &context.cluster.snapshot.catalog;
    let mut pool = VolumePool::default();
    for pod in context.replicas.iter().map(|replica| &replica.pod) {
        for ephemeral in pod.info.placement.volumes.ephemeral() {
            let name = ephemeral.claim_of(&pod.key.name);
            if let Some(claim) = volume_claims::find(catalog, &pod.key.namespace, &name)
                && let PvcState::Bound(volume) = volume_claims::of_claim(catalog, claim)
            {
                pool.add(volume);
            }
        }
    }
    pool
}

fn total(fits: &[NodeFit]) -> u64 {
    fits.iter().map(|fit| u64::from(fit.count)).sum()
}

impl DelayedBinding {
    fn shares_claim_with(&self, other: &PodInfo) -> bool {
        self.claims.iter().filter_map(|claim| claim.key.as_ref()).any(|key| {
            key.namespace == other.namespace
                && other.placement.volumes.claims().any(|name| *name == key.name)
        })
    }

    fn has_shared_claim(&self) -> bool {
        self.claims.iter().any(|claim| claim.key.is_some())
    }

    /// Whether each replica uses up a volume that exists.
    fn uses_up_volumes(&self) -> bool {
        self.competes && self.claims.iter().any(|claim| claim.key.is_none())
    }

    /// The fits once the first replica has gone to `first`, and the others wherever they can.
    fn fill(&self, cluster: &ClusterIndex, fits: &[NodeFit], first: usize) -> Vec<NodeFit> {
        let mut bindings = self.bindings.clone();
        let mut filled = fits.to_vec();
        for node_index in (first..fits.len()).chain(0..first) {
            let fit = fits[node_index];
            if !fit.is_feasible() || fit.count == 0 {
                continue;
            }
            let mut count = 0;
            while count < fit.count && bindings.bind(cluster, &self.claims, node_index) {
                count = if self.uses_up_volumes() { count + 1 } else { fit.count };
            }
            if count == 0 && self.bindings.propose(cluster, &self.claims, node_index).is_none() {
                filled[node_index] = NodeFit::none(FitLimit::Rejected(&NO_VOLUME));
            } else if count < fit.count {
                filled[node_index] = NodeFit { count, limit: FitLimit::OtherReplicas };
            }
        }
        filled
    }

    /// One node for each set of volumes that the first replica can give the claims that all share.
    fn first_nodes(&self, cluster: &ClusterIndex, fits: &[NodeFit]) -> Vec<usize> {
        let mut nodes: Vec<_> = (0..fits.len()).collect();
        nodes.retain(|index| fits[*index].is_feasible() && fits[*index].count > 0);
        nodes.sort_by_key(|index| fits[*index].count);
        let mut seen = HashSet::default();
        nodes.retain(|node_index| {
            let bindings = self.bindings.propose(cluster, &self.claims, *node_index);
            let pairs = self.claims.iter().zip(bindings.into_iter().flatten());
            let shared = pairs.filter(|(claim, _)| claim.key.is_some());
            seen.insert(shared.map(|(_, binding)| binding.reach).collect::<Vec<_>>())
        });
        nodes
    }

    /// Whether a node could take a volume of either of two reaches, and so one that another needs.
    fn volumes_overlap(&self, cluster: &ClusterIndex, node_index: usize) -> bool {
        self.claims.iter().filter(|claim| claim.key.is_none()).any(|claim| {
            let mut volumes = self.bindings.candidates(cluster, claim, node_index);
            let Some(first) = volumes.next() else { return false };
            volumes.any(|volume| volume.affinity != first.affinity)
        })
    }
}

impl Filter for DelayedBinding {
    fn input() -> Input {
        Input::Pods
    }

    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        let cluster = context.cluster;
        let mut claims = unbound_claims(&cluster.snapshot.catalog, pod);
        claims.retain(|claim| {
            claim.key.is_some()
                || !claim.class.as_ref().is_some_and(|class| class.provisions_anywhere())
        });
        if claims.is_empty() {
            return None;
        }
        let bindings = Bindings::new(ephemeral_volumes_of_replicas(context));
        let competes = claims.iter().any(|claim| bindings.has_volumes_for(cluster, claim));
        let mut filter = Self { claims: claims.into(), bindings, competes };
        for assumed in context.room.assumed_pods.all() {
            if !(context.is_excluded)(&assumed.pod) {
                filter.add_pod(cluster, &assumed.pod.info, assumed.node_index);
            }
        }
        Some(filter)
    }

    fn filter(&self, context: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        match self.bindings.propose(context.cluster, &self.claims, node.index) {
            Some(_) => Ok(()),
            None => Err(FitLimit::Rejected(&NO_VOLUME)),
        }
    }

    fn add_pod(&mut self, cluster: &ClusterIndex, pod: &PodInfo, node_index: usize) -> Effect {
        let shares_claim = self.shares_claim_with(pod);
        if shares_claim || self.competes {
            let claims = unbound_claims(&cluster.snapshot.catalog, pod);
            self.bindings.bind(cluster, &claims, node_index);
        }
        // A volume can reach further than its class would provision.
        if shares_claim { Effect::MayAccept } else { Effect::OnlyRejects }
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of("volumes are provisioned"))
    }

    fn locality(&self) -> Locality<'_> {
        if self.competes || self.has_shared_claim() {
            Locality::Cluster
        } else {
            Locality::Node { rejected: None }
        }
    }

    fn count_replicas(&self, context: &Context, fits: &mut [NodeFit]) -> Option<Count> {
        let cluster = context.cluster;
        let mut start = self.clone();
        let mut usable = fits.to_vec();
        let mut order_dependent = false;
        for (node_index, fit) in usable.iter_mut().enumerate() {
            if !fit.is_feasible() {
                // These replicas stay where they run, and keep their volumes.
                for _ in 0..fit.count {
                    start.bindings.bind(cluster, &self.claims, node_index);
                }
            } else if let Err(limit) = self.filter(context, &context.node(node_index)) {
                *fit = NodeFit::none(limit);
            } else if self.uses_up_volumes() && fit.count > 0 {
                order_dependent |= self.volumes_overlap(cluster, node_index);
            }
        }

        let first_nodes = start.first_nodes(cluster, &usable);
        order_dependent |= first_nodes.len() > MAX_CHOICES;
        let mut lowest: Option<Vec<NodeFit>> = None;
        for first in first_nodes.into_iter().take(MAX_CHOICES) {
            let filled = start.fill(cluster, fits, first);
            order_dependent |= lowest.as_ref().is_some_and(|low| total(low) != total(&filled));
            if lowest.as_ref().is_none_or(|low| total(&filled) < total(low)) {
                lowest = Some(filled);
            }
        }
        fits.copy_from_slice(&lowest.unwrap_or(usable));
        Some(if order_dependent { Count::OrderDependent } else { Count::Exact })
    }
}

//! A `ReadWriteOncePod` claim serves one Pod, and some inline disks serve one Pod on each node.

use crate::{
    model::{HashSet, Key, PodInfo, Volumes},
    scheduling::{
        filter::{Context, Count, Effect, Filter, Input, Locality, NodeInfo},
        index::ClusterIndex,
        node_fit::{FitLimit, NodeFit, NodeReason},
        signature::Signature,
        volume_claims,
    },
};

pub static CLAIM_IN_USE: NodeReason = NodeReason {
    describe: |_| "another Pod has its ReadWriteOncePod claim".to_owned(),
    remedy: "Give it a claim that several Pods may use, to reach {nodes}.",
    effort: 70,
    keeps_running_replicas: false,
};

pub static DISK_IN_USE: NodeReason = NodeReason {
    describe: |_| "another Pod has its disk".to_owned(),
    remedy: "Free its disk on {nodes}.",
    effort: 70,
    keeps_running_replicas: false,
};

#[derive(Clone)]
pub struct VolumeRestrictions {
    volumes: Volumes,
    claims_for_one_pod: Vec<Key>,
    is_claim_in_use: bool,
    /// The nodes on which a Pod that is not bound yet takes one of the disks.
    taken_by_assumed: HashSet<usize>,
}

impl VolumeRestrictions {
    fn conflicts_with(&self, other: &Volumes) -> bool {
        self.volumes.disks().any(|disk| other.disks().any(|theirs| disk.conflicts_with(theirs)))
    }

    fn shares_claim_with(&self, other: &PodInfo) -> bool {
        self.claims_for_one_pod.iter().any(|claim| {
            claim.namespace == other.namespace
                && other.placement.volumes.claims().any(|name| *name == claim.name)
        })
    }
}

impl Filter for VolumeRestrictions {
    fn input() -> Input {
        Input::Pods
    }

    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        let ClusterIndex { snapshot, volumes: index, .. } = context.cluster;
        let volumes = &pod.placement.volumes;
        let mut claims_for_one_pod = Vec::new();
        for name in volumes.claims() {
            if let Some(claim) = volume_claims::find(&snapshot.catalog, &pod.namespace, name)
                && claim.spec.is_for_one_pod()
            {
                claims_for_one_pod.push(claim.key.clone());
            }
        }
        if claims_for_one_pod.is_empty() && volumes.disks().next().is_none() {
            return None;
        }
        let mut users = claims_for_one_pod.iter().flat_map(|claim| index.users_of(snapshot, claim));
        let mut filter = Self {
            volumes: volumes.clone(),
            is_claim_in_use: users.any(|user| !(context.is_excluded)(&user.pod)),
            claims_for_one_pod,
            taken_by_assumed: HashSet::default(),
        };
        for assumed in context.room.assumed_pods.all() {
            if !(context.is_excluded)(&assumed.pod) {
                filter.add_pod(context.cluster, &assumed.pod.info, assumed.node_index);
            }
        }
        Some(filter)
    }

    fn filter(&self, context: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        if self.is_claim_in_use {
            return Err(FitLimit::Rejected(&CLAIM_IN_USE));
        }
        if self.volumes.disks().next().is_none() {
            return Ok(());
        }
        let mut bound = context.cluster.snapshot.nodes[node.index].pods.indexed();
        let taken = self.taken_by_assumed.contains(&node.index)
            || bound.any(|pod| {
                self.conflicts_with(&pod.info.placement.volumes) && !(context.is_excluded)(pod)
            });
        if taken { Err(FitLimit::Rejected(&DISK_IN_USE)) } else { Ok(()) }
    }

    fn add_pod(&mut self, _: &ClusterIndex, pod: &PodInfo, node_index: usize) -> Effect {
        self.is_claim_in_use |= self.shares_claim_with(pod);
        if self.conflicts_with(&pod.placement.volumes) {
            self.taken_by_assumed.insert(node_index);
        }
        Effect::OnlyRejects
    }

    fn max_replicas(&self, _: &NodeInfo) -> Option<NodeFit> {
        self.conflicts_with(&self.volumes).then_some(NodeFit::ONE_REPLICA)
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(("one replica per disk", self.conflicts_with(&self.volumes))))
    }

    fn locality(&self) -> Locality<'_> {
        if self.claims_for_one_pod.is_empty() {
            Locality::Node { rejected: None }
        } else {
            Locality::Cluster
        }
    }

    /// The one replica is counted where it runs, or else on the first node with room.
    fn count_replicas(&self, context: &Context, fits: &mut [NodeFit]) -> Option<Count> {
        for (node_index, fit) in fits.iter_mut().enumerate() {
            if fit.is_feasible()
                && let Err(limit) = self.filter(context, &context.node(node_index))
            {
                *fit = NodeFit::none(limit);
            }
        }
        let own_nodes = context.replicas.iter().map(|replica| replica.node_index);
        let chosen = own_nodes.chain(0..fits.len()).find(|node_index| fits[*node_index].count > 0);
        for (node_index, fit) in fits.iter_mut().enumerate() {
            if fit.is_feasible() && fit.count > 0 {
                let count = u32::from(chosen == Some(node_index));
                *fit = NodeFit { count, limit: FitLimit::OtherReplicas };
            }
        }
        Some(Count::Exact)
    }
}

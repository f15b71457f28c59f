//! No two Pods on a node may use one host port.

use crate::{
    model::{HashSet, Placement, PodInfo, Shared},
    scheduling::{
        filter::{Context, Effect, Filter, Input, Locality, NodeInfo},
        index::ClusterIndex,
        node_fit::{FitLimit, NodeFit, NodeReason},
        signature::Signature,
    },
};

pub static PORT_TAKEN: NodeReason = NodeReason {
    describe: |_| "a host port is taken".to_owned(),
    remedy: "Free its host port on {nodes}.",
    effort: 60,
    keeps_running_replicas: false,
};

#[derive(Clone)]
pub struct NodePorts {
    placement: Shared<Placement>,
    /// The nodes on which a Pod that is not bound yet takes one of the ports.
    taken_by_assumed: HashSet<usize>,
}

impl NodePorts {
    fn conflicts_with(&self, other: &PodInfo) -> bool {
        let mut ours = self.placement.ports.iter();
        ours.any(|port| other.placement.ports.iter().any(|theirs| port.conflicts_with(theirs)))
    }
}

impl Filter for NodePorts {
    fn input() -> Input {
        Input::Pods
    }

    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        if pod.placement.ports.is_empty() {
            return None;
        }
        let mut filter =
            Self { placement: pod.placement.clone(), taken_by_assumed: HashSet::default() };
        for assumed in context.room.assumed_pods.all() {
            if !(context.is_excluded)(&assumed.pod) {
                filter.add_pod(context.cluster, &assumed.pod.info, assumed.node_index);
            }
        }
        Some(filter)
    }

    fn filter(&self, context: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        let mut bound = context.cluster.snapshot.nodes[node.index].pods.indexed();
        let taken = self.taken_by_assumed.contains(&node.index)
            || bound.any(|pod| self.conflicts_with(&pod.info) && !(context.is_excluded)(pod));
        if taken { Err(FitLimit::Rejected(&PORT_TAKEN)) } else { Ok(()) }
    }

    fn add_pod(&mut self, _: &ClusterIndex, pod: &PodInfo, node_index: usize) -> Effect {
        if self.conflicts_with(pod) {
            self.taken_by_assumed.insert(node_index);
        }
        Effect::OnlyRejects
    }

    fn max_replicas(&self, _: &NodeInfo) -> Option<NodeFit> {
        Some(NodeFit::ONE_REPLICA)
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of("one replica per node"))
    }

    fn locality(&self) -> Locality<'_> {
        Locality::Node { rejected: None }
    }

    fn is_valid_for(&self, _: &Context, next: &PodInfo) -> bool {
        self.placement.ports == next.placement.ports
    }
}

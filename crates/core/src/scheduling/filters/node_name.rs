//! `spec.nodeName`.

use crate::{
    model::{Name, PodInfo},
    scheduling::{
        filter::{Context, Filter, Input, NodeInfo},
        node_fit::{FitLimit, NodeReason},
        signature::Signature,
    },
};

pub static OTHER_NODE: NodeReason = NodeReason {
    describe: |_| "not the replica's nodeName".to_owned(),
    remedy: "Drop its nodeName, to reach {nodes}.",
    effort: 50,
    keeps_running_replicas: false,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeName(Name);

impl Filter for NodeName {
    fn input() -> Input {
        Input::Node
    }

    fn pre_filter(_: &Context, pod: &PodInfo) -> Option<Self> {
        pod.placement.nodes.name.clone().map(Self)
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        if node.node.name == self.0 { Ok(()) } else { Err(FitLimit::Rejected(&OTHER_NODE)) }
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(self.clone()))
    }

    fn only_node(&self) -> Option<&Name> {
        Some(&self.0)
    }
}

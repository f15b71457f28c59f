//! A cordoned node takes only Pods that tolerate the cordon.

use crate::{
    model::PodInfo,
    scheduling::{
        filter::{Context, Filter, Input, NodeInfo},
        node_fit::{FitLimit, NodeReason},
        signature::Signature,
    },
};

pub static CORDONED: NodeReason = NodeReason {
    describe: |_| "cordoned".to_owned(),
    remedy: "Uncordon {nodes}.",
    effort: 10,
    keeps_running_replicas: false,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeUnschedulable;

impl Filter for NodeUnschedulable {
    fn input() -> Input {
        Input::Node
    }

    fn pre_filter(_: &Context, pod: &PodInfo) -> Option<Self> {
        let rules = &pod.placement.nodes;
        let tolerated = rules.tolerates("node.kubernetes.io/unschedulable", "", "NoSchedule");
        if tolerated { None } else { Some(Self) }
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        if node.node.cordoned { Err(FitLimit::Rejected(&CORDONED)) } else { Ok(()) }
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(Self))
    }
}

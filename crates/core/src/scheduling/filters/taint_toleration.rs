//! Every `NoSchedule` and `NoExecute` taint must be tolerated.

use crate::{
    model::{Node, NodeRules, PodInfo, Shared},
    scheduling::{
        filter::{Context, Filter, Input, NodeInfo},
        node_fit::{FitLimit, NodeReason},
        signature::Signature,
    },
};

pub static TAINTED: NodeReason = NodeReason {
    describe: list_taints,
    remedy: "Tolerate the taints of {nodes}, in the Environment's podspec.",
    effort: 30,
    keeps_running_replicas: false,
};

fn list_taints(node: &Node) -> String {
    let keys: Vec<_> = node.taints.iter().map(|taint| &*taint.key).collect();
    format!("tainted: {}", keys.join(", "))
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TaintToleration(Shared<NodeRules>);

impl Filter for TaintToleration {
    fn input() -> Input {
        Input::Node
    }

    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        if context.ignore_taints { None } else { Some(Self(pod.placement.nodes.clone())) }
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        for taint in &node.node.taints {
            if !self.0.tolerates(&taint.key, &taint.value, &taint.effect) {
                return Err(FitLimit::Rejected(&TAINTED));
            }
        }
        Ok(())
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(self.clone()))
    }
}

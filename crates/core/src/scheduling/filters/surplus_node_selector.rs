//! `--surplus-node-selector`, which the Pod webhook makes a surplus replica's node affinity.

use crate::{
    model::{LabelSelector, PodInfo, Shared},
    scheduling::{
        filter::{Context, Filter, Input, NodeInfo},
        node_fit::{FitLimit, NodeReason},
        signature::Signature,
    },
};

pub static NOT_FOR_SURPLUS: NodeReason = NodeReason {
    describe: |_| "fails --surplus-node-selector".to_owned(),
    remedy: "Widen --surplus-node-selector to {nodes}.",
    effort: 45,
    // Base replicas may run there.
    keeps_running_replicas: true,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SurplusNodeSelector(Shared<LabelSelector>);

impl Filter for SurplusNodeSelector {
    fn input() -> Input {
        Input::Node
    }

    fn pre_filter(context: &Context, _: &PodInfo) -> Option<Self> {
        context.surplus_node_selector.cloned().map(Self)
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        if self.0.matches(&node.node.labels) {
            Ok(())
        } else {
            Err(FitLimit::Rejected(&NOT_FOR_SURPLUS))
        }
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(self.clone()))
    }
}

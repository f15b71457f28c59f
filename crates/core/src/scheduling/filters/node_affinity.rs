//! `spec.nodeSelector`, and required node affinity.

use crate::{
    model::{Name, NodeRules, PodInfo, Shared},
    scheduling::{
        filter::{Context, Filter, Input, NodeInfo},
        node_fit::{FitLimit, NodeReason},
        signature::Signature,
    },
};

pub static FAILS_SELECTOR: NodeReason = NodeReason {
    describe: |_| "fails the nodeSelector".to_owned(),
    remedy: "Widen its nodeSelector or node affinity to {nodes}.",
    effort: 40,
    keeps_running_replicas: false,
};

pub static FAILS_AFFINITY: NodeReason =
    NodeReason { describe: |_| "fails node affinity".to_owned(), ..FAILS_SELECTOR };

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeAffinity(Shared<NodeRules>);

impl Filter for NodeAffinity {
    fn input() -> Input {
        Input::Node
    }

    fn pre_filter(_: &Context, pod: &PodInfo) -> Option<Self> {
        let rules = &pod.placement.nodes;
        let applies = rules.affinity.is_some() || rules.selector.iter().next().is_some();
        applies.then(|| Self(rules.clone()))
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        let node = node.node;
        if !node.labels.includes(&self.0.selector) {
            return Err(FitLimit::Rejected(&FAILS_SELECTOR));
        }
        if let Some(affinity) = &self.0.affinity
            && !affinity.matches(&node.name, &node.labels)
        {
            return Err(FitLimit::Rejected(&FAILS_AFFINITY));
        }
        Ok(())
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(self.clone()))
    }

    /// A DaemonSet's Pod is tied to its node like this.
    fn only_node(&self) -> Option<&Name> {
        self.0.affinity.as_ref()?.only_node()
    }
}

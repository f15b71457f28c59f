//! A node must be Ready and not deleted. The scheduler learns that from a taint, which may be a
//! moment late.

use crate::{
    model::PodInfo,
    scheduling::{
        filter::{Context, Filter, Input, NodeInfo},
        node_fit::{FitLimit, NodeReason},
        signature::Signature,
    },
};

pub static NOT_READY: NodeReason = NodeReason {
    describe: |_| "not Ready".to_owned(),
    remedy: "Bring back {nodes}, not Ready now.",
    effort: 20,
    keeps_running_replicas: false,
};

pub static BEING_DELETED: NodeReason = NodeReason {
    describe: |_| "being deleted".to_owned(),
    remedy: "Replace {nodes}, being deleted now.",
    effort: 25,
    keeps_running_replicas: false,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeReady;

impl Filter for NodeReady {
    fn input() -> Input {
        Input::Node
    }

    fn pre_filter(_: &Context, _: &PodInfo) -> Option<Self> {
        Some(Self)
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        if node.node.terminating {
            return Err(FitLimit::Rejected(&BEING_DELETED));
        }
        if node.node.ready { Ok(()) } else { Err(FitLimit::Rejected(&NOT_READY)) }
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(Self))
    }
}

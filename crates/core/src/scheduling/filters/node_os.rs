//! Fission's fetcher runs only on Linux. The scheduler would bind its Pods to a Windows node all the
//! same, so the Pod webhook keeps surplus replicas off those.

use crate::{
    model::PodInfo,
    scheduling::{
        filter::{Context, Filter, Input, NodeInfo},
        node_fit::{FitLimit, NodeReason},
        signature::Signature,
    },
};

pub const OS_LABEL: &str = "kubernetes.io/os";
pub const WINDOWS: &str = "windows";

pub static RUNS_WINDOWS: NodeReason = NodeReason {
    describe: |_| "runs Windows".to_owned(),
    remedy: "Add Linux nodes, since no replica can start on {nodes}.",
    effort: 90,
    keeps_running_replicas: false,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeOs;

impl Filter for NodeOs {
    fn input() -> Input {
        Input::Node
    }

    fn pre_filter(_: &Context, pod: &PodInfo) -> Option<Self> {
        pod.labels.find("executorType").map(|_| Self)
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        match node.node.labels.find(OS_LABEL) {
            Some(os) if os == WINDOWS => Err(FitLimit::Rejected(&RUNS_WINDOWS)),
            _ => Ok(()),
        }
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(Self))
    }
}

//! The replicas that still run on a node which takes no new one.

use super::{filter::Context, node_fit::NodeReason};
use crate::model::{Node, NodeRules, Pod, PodInfo};

const CORDON: &str = "node.kubernetes.io/unschedulable";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// Nothing will evict it, so it counts beside the room on other nodes.
    Stays,
    /// It is likely to be evicted, and will then need room on another node.
    Leaves,
    /// It comes from an older template, and says nothing of where the replica fits.
    Outdated,
}

/// `reason` is why the node rejects `replica`, the Pod that would be created today.
pub fn outlook(
    context: &Context,
    node: &Node,
    reason: &NodeReason,
    replica: &PodInfo,
    running: &Pod,
) -> Outlook {
    let own_rules = &running.info.placement.nodes;
    let rejects = |rules: &NodeRules| {
        (node.cordoned && !rules.tolerates(CORDON, "", "NoSchedule"))
            || (!context.ignore_taints && !rules.tolerates_taints_of(node))
    };
    if !node.ready || node.terminating {
        return Outlook::Leaves;
    }
    if rejects(&replica.placement.nodes) {
        return if rejects(own_rules) { Outlook::Leaves } else { Outlook::Outdated };
    }
    let was_relabelled = !own_rules.selects(node);
    if was_relabelled || reason.keeps_running_replicas { Outlook::Stays } else { Outlook::Outdated }
}

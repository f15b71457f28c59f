//! What the scheduler would do with the Pods of a what-if.

use autofission_core::{
    decide::Decisions,
    model::{Name, Node, NodeRules, Placement, Pod, PodInfo, SchedulingState, Shared, Volumes},
};

/// The Pod as it waits for a node. The room that it would preempt shows as a cut.
pub fn waiting(pod: &Pod, current: &Decisions) -> Pod {
    let mut waiting = pod.unplaced();
    // A rule that is not modelled keeps a Pod from being a claim, but not from preempting.
    if pod.preempts && !current.is_modelled(&pod.info) && outranks_a_replica(pod, current) {
        let placement = Placement {
            unmodelled: Vec::new(),
            volumes: Volumes::default(),
            ..(*pod.info.placement).clone()
        };
        let info = PodInfo { placement: Shared::new(placement), ..PodInfo::clone(&pod.info) };
        waiting.info = Shared::new(info);
    }
    waiting
}

fn outranks_a_replica(pod: &Pod, current: &Decisions) -> bool {
    let mut replicas = current.plans.all.iter().flat_map(|plan| current.pods(plan));
    replicas.any(|replica| replica.is_running() && replica.info.priority < pod.info.priority)
}

pub fn bound(pod: &Pod, node: &Name) -> Pod {
    Pod { node: Some(node.clone()), queue: SchedulingState::Open, ..pod.clone() }
}

pub fn with_rules(pod: &Pod, rules: NodeRules) -> Pod {
    let placement = Placement { nodes: Shared::new(rules), ..(*pod.info.placement).clone() };
    let info = PodInfo { placement: Shared::new(placement), ..PodInfo::clone(&pod.info) };
    Pod { info: Shared::new(info), ..pod.clone() }
}

/// Whether a taint of the node evicts a running Pod with these rules.
pub fn is_evicted(rules: &NodeRules, node: &Node) -> bool {
    let mut taints = node.taints.iter().filter(|taint| taint.effect == "NoExecute");
    taints.any(|taint| !rules.tolerates(&taint.key, &taint.value, &taint.effect))
}

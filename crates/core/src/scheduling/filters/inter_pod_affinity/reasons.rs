//! Why inter-Pod rules reject a node.

use crate::scheduling::node_fit::NodeReason;

pub static AFFINITY_NOT_MET: NodeReason = NodeReason {
    describe: |_| "Pod affinity is not met".to_owned(),
    remedy: "Relax the Pod affinity or anti-affinity that bars {nodes}.",
    effort: 70,
    keeps_running_replicas: false,
};

pub static ANTI_AFFINITY: NodeReason =
    NodeReason { describe: |_| "Pod anti-affinity".to_owned(), ..AFFINITY_NOT_MET };

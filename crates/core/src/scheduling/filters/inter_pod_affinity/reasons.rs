//! Why inter-Pod rules reject a node.

use crate::scheduling::node_fit::Reason;

pub static AFFINITY_NOT_MET: Reason = Reason {
    describe: |_| "Pod affinity is not met".to_owned(),
    remedy: "Relax the Pod affinity or anti-affinity that bars {nodes}.",
    effort: 70,
    keeps_running_replicas: false,
};

pub static ANTI_AFFINITY: Reason =
    Reason { describe: |_| "Pod anti-affinity".to_owned(), ..AFFINITY_NOT_MET };

//! Every claim must be usable, and the volume of a bound one must reach the node.
//!
//! The plugin's other half, for claims that wait for their first Pod, is `delayed_binding`.

use crate::{
    model::{NodeSelector, PodInfo, Shared},
    scheduling::{
        filter::{Context, Filter, Input, NodeInfo},
        node_fit::{FitLimit, NodeReason},
        signature::Signature,
        volume_claims::{self, Blocker, PvcState},
    },
};

pub static CLAIM_MISSING: NodeReason = NodeReason {
    describe: |_| "a PersistentVolumeClaim does not exist".to_owned(),
    remedy: "Create the PersistentVolumeClaim that it names, to reach {nodes}.",
    effort: 30,
    keeps_running_replicas: true,
};

pub static CLAIM_UNUSABLE: NodeReason = NodeReason {
    describe: |_| "a PersistentVolumeClaim is being deleted, or has lost its volume".to_owned(),
    remedy: "Replace its PersistentVolumeClaim, to reach {nodes}.",
    ..CLAIM_MISSING
};

pub static CLAIM_UNBOUND: NodeReason = NodeReason {
    describe: |_| "a PersistentVolumeClaim is not bound".to_owned(),
    remedy: "Provide a volume for its PersistentVolumeClaim, to reach {nodes}.",
    ..CLAIM_MISSING
};

pub static OUT_OF_REACH: NodeReason = NodeReason {
    describe: |_| "fails a volume's node affinity".to_owned(),
    remedy: "Give it a volume that reaches {nodes}.",
    effort: 80,
    keeps_running_replicas: true,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum VolumeBinding {
    Blocked(Blocker),
    Affinities(Vec<Shared<NodeSelector>>),
}

impl Filter for VolumeBinding {
    fn input() -> Input {
        Input::Node
    }

    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        let mut affinities = Vec::new();
        for claim in volume_claims::of_pod(&context.cluster.snapshot.catalog, pod) {
            match claim {
                PvcState::Blocked(blocker) => return Some(Self::Blocked(blocker)),
                PvcState::Bound(volume) => affinities.extend(volume.affinity.clone()),
                PvcState::Unbound(_) | PvcState::Unknown(_) => {}
            }
        }
        if affinities.is_empty() { None } else { Some(Self::Affinities(affinities)) }
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        let reason = match self {
            Self::Blocked(Blocker::Missing) => &CLAIM_MISSING,
            Self::Blocked(Blocker::Unusable) => &CLAIM_UNUSABLE,
            Self::Blocked(Blocker::NotBoundYet) => &CLAIM_UNBOUND,
            Self::Affinities(affinities) => {
                if affinities.iter().all(|affinity| affinity.matches_labels(&node.node.labels)) {
                    return Ok(());
                }
                &OUT_OF_REACH
            }
        };
        Err(FitLimit::Rejected(reason))
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(self.clone()))
    }
}

//! A rule for the tests, which allows no shortcut: a Pod labelled `max-per-zone: N` goes only to a
//! zone with fewer than N Pods that have this label.

use crate::{
    model::{HashMap, Name, PodInfo},
    scheduling::{
        filter::{Context, Effect, Filter, Input, NodeInfo},
        index::ClusterIndex,
        node_fit::{FitLimit, NodeReason},
    },
};

pub const LABEL: &str = "max-per-zone";

pub static ZONE_IS_FULL: NodeReason = NodeReason {
    describe: |_| "its zone is full".to_owned(),
    remedy: "Raise max-per-zone, to reach {nodes}.",
    effort: 90,
    keeps_running_replicas: false,
};

#[derive(Clone)]
pub struct MaxPerZone {
    max: u32,
    pods_by_zone: HashMap<Option<Name>, u32>,
}

impl Filter for MaxPerZone {
    fn input() -> Input {
        Input::Pods
    }

    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        let max = pod.labels.find(LABEL)?.parse().ok()?;
        let mut filter = Self { max, pods_by_zone: HashMap::default() };
        for (node_index, entry) in context.cluster.snapshot.nodes.iter().enumerate() {
            for other in entry.pods.iter().filter(|other| !(context.is_excluded)(other)) {
                filter.add_pod(context.cluster, &other.info, node_index);
            }
        }
        for other in context.room.assumed_pods.all() {
            if !(context.is_excluded)(&other.pod) {
                filter.add_pod(context.cluster, &other.pod.info, other.node_index);
            }
        }
        Some(filter)
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        let zone = node.node.labels.find("zone").cloned();
        let pods = self.pods_by_zone.get(&zone).copied().unwrap_or(0);
        if pods < self.max { Ok(()) } else { Err(FitLimit::Rejected(&ZONE_IS_FULL)) }
    }

    fn add_pod(&mut self, cluster: &ClusterIndex, pod: &PodInfo, node_index: usize) -> Effect {
        if pod.labels.find(LABEL).is_some() {
            let zone = cluster.node(node_index).labels.find("zone").cloned();
            *self.pods_by_zone.entry(zone).or_default() += 1;
        }
        Effect::OnlyRejects
    }
}

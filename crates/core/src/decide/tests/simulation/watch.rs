//! Keeps a ledger equal to the simulated cluster, by applying only what has changed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde_json::Value;

use super::manifests::{self, DeploymentState, DeploymentText};
use crate::{
    fission::Function,
    ledger::{Kind, Ledger, Object},
    model::{self, Key, SchedulingState, Tier, decode},
    testing::{
        cluster_model::cluster::{BASE, Cluster, NodeState, Pod, RUNTIME, SURPLUS},
        record,
        scenario::{Class, QuotaSpec},
    },
};

/// Beside the ledger, each object as it was last applied.
#[derive(Default)]
pub struct Watch {
    pub ledger: Ledger,
    nodes: HashMap<usize, NodeState>,
    quotas: HashMap<&'static str, (QuotaSpec, i64)>,
    /// With its `MinScale`, and whether it has opted in.
    functions: HashMap<usize, (Function, (u32, bool))>,
    deployments: HashMap<usize, (DeploymentText, Option<DeploymentState>)>,
    pods: BTreeMap<u32, Pod>,
    /// By workload, revision, tier and class.
    decoded_pods: HashMap<(usize, usize, Option<Tier>, Class), model::Pod>,
}

impl Watch {
    pub fn new() -> Self {
        let mut watch = Self::default();
        for class in [BASE, SURPLUS, RUNTIME].into_iter().chain(Class::OF_SERVICES) {
            watch.apply(&manifests::priority_class(class));
        }
        watch
    }

    /// Returns whether the ledger has changed.
    pub fn sync(&mut self, cluster: &Cluster) -> bool {
        let mut changed = self.sync_nodes(cluster);
        changed |= self.sync_quotas(cluster);
        for index in 0..cluster.workloads.len() {
            changed |= self.sync_function(cluster, index);
            changed |= self.sync_deployment(cluster, index);
        }
        changed | self.sync_pods(cluster)
    }

    fn apply(&mut self, manifest: &Value) -> bool {
        self.ledger.apply(record(manifest).1)
    }

    fn sync_nodes(&mut self, cluster: &Cluster) -> bool {
        let mut changed = false;
        for (index, node) in cluster.nodes.iter().enumerate() {
            if self.nodes.insert(index, node.state) == Some(node.state) {
                continue;
            }
            changed |= match node.state {
                NodeState::Deleted => self.ledger.remove(Kind::Node, Key::new("", &node.spec.name)),
                _ => self.apply(&manifests::node(node)),
            };
        }
        changed
    }

    fn sync_quotas(&mut self, cluster: &Cluster) -> bool {
        let mut changed = false;
        for quota in &cluster.quotas {
            let used = cluster.quota_use(quota, cluster.pods.iter());
            if self.quotas.insert(quota.namespace, (*quota, used)) != Some((*quota, used)) {
                changed |= self.apply(&manifests::quota(quota, used));
            }
        }
        changed
    }

    fn sync_function(&mut self, cluster: &Cluster, index: usize) -> bool {
        let workload = &cluster.workloads[index];
        let Some(function) = &workload.function else { return false };
        let spec = (function.spec.min_scale, function.spec.managed);
        let mut record = match self.functions.get(&index).filter(|(_, applied)| *applied == spec) {
            Some((record, _)) if record.max_scale == Some(function.max_scale) => return false,
            Some((record, _)) => record.clone(),
            None => {
                self.apply(&manifests::environment(workload));
                decode(manifests::function(&function.spec).to_string().as_bytes()).unwrap()
            }
        };
        record.max_scale = Some(function.max_scale);
        self.functions.insert(index, (record.clone(), spec));
        self.ledger.apply(Object::Function(Arc::new(record)))
    }

    fn sync_deployment(&mut self, cluster: &Cluster, index: usize) -> bool {
        let state = DeploymentState::of(cluster, index);
        let (text, applied) = self
            .deployments
            .entry(index)
            .or_insert_with(|| (DeploymentText::new(&cluster.workloads[index]), None));
        if applied.replace(state) == Some(state) {
            return false;
        }
        if cluster.workloads[index].kind != "Deployment" {
            return self.apply(&manifests::other_workload(&cluster.workloads[index]));
        }
        self.ledger.apply(Kind::Deployment.decode(text.with(state).as_bytes()).unwrap())
    }

    fn sync_pods(&mut self, cluster: &Cluster) -> bool {
        let mut changed = false;
        let mut gone = std::mem::take(&mut self.pods);
        for pod in &cluster.pods {
            self.pods.insert(pod.id, *pod);
            if gone.remove(&pod.id) != Some(*pod) {
                let record = self.pod_record(cluster, pod);
                changed |= self.ledger.apply(Object::Pod(Arc::new(record)));
            }
        }
        for pod in gone.values() {
            changed |= self.ledger.remove(Kind::Pod, key(cluster, pod));
        }
        changed
    }

    fn pod_record(&mut self, cluster: &Cluster, pod: &Pod) -> model::Pod {
        let decoded = self
            .decoded_pods
            .entry((pod.workload, pod.revision, pod.tier, pod.class))
            .or_insert_with(|| {
                let manifest = manifests::pod(&cluster.workloads[pod.workload], pod);
                decode(manifest.to_string().as_bytes()).unwrap()
            });
        let node_name = |node: usize| cluster.nodes[node].spec.name.as_str().into();
        let queue = if pod.unschedulable {
            SchedulingState::Unschedulable
        } else if pod.preempted {
            SchedulingState::Preempted
        } else if pod.node.is_some() && !pod.unready && decoded.owner.is_some() {
            SchedulingState::Ready
        } else {
            SchedulingState::Open
        };
        model::Pod {
            key: key(cluster, pod),
            node: pod.node.map(node_name),
            nominated: pod.nominated.map(node_name),
            created: pod.created.try_into().unwrap(),
            terminating: !pod.is_live(),
            queue,
            deletion_cost: pod.deletion_cost,
            ..decoded.clone()
        }
    }
}

fn key(cluster: &Cluster, pod: &Pod) -> Key {
    Key::new(cluster.template(pod).namespace, &cluster.pod_name(pod))
}

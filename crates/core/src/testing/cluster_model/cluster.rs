//! The state of the simulated cluster. Times are seconds since its start.

use std::fmt;

use crate::{
    model::Tier,
    testing::scenario::{
        Change, Class, FunctionSpec, NodeSpec, PodTemplate, QuotaSpec, Scenario, Size,
    },
};

pub const RUNTIME: Class = Class { name: "autofission-runtime", priority: -10, preempts: false };
pub const BASE: Class = Class { name: "base", priority: -1, preempts: true };
pub const SURPLUS: Class = Class { name: "surplus", priority: -11, preempts: false };

#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Cluster {
    pub now: u64,
    pub tiers: bool,
    pub webhook_is_down: bool,
    pub fair_sharing: bool,
    /// A node and a workload are known by their position, so neither list ever shrinks.
    pub nodes: Vec<Node>,
    pub workloads: Vec<Workload>,
    /// Oldest first.
    pub pods: Vec<Pod>,
    pub quotas: Vec<QuotaSpec>,
    /// Each a workload and a node, for one Pod. The scheduler follows them where it can.
    pub preferred_nodes: Vec<(usize, usize)>,
    /// Every running Pod that the scheduler has ended.
    pub preempted: Vec<Pod>,
    /// Rises with every change to an object.
    pub version: u64,
    pub pods_created: u32,
    /// Whether each change is printed.
    traced: bool,
}

pub struct Node {
    pub spec: NodeSpec,
    pub state: NodeState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NodeState {
    Schedulable,
    Cordoned,
    Deleted,
}

/// The revision of a Pod that has been taken out of its ReplicaSet.
pub const RELEASED: usize = usize::MAX;

pub struct Workload {
    /// Any but a Deployment has one revision, and shows no refusal in its status.
    pub kind: &'static str,
    pub template: PodTemplate,
    /// As its Pods reach the Pod webhook.
    pub class: Class,
    pub function: Option<Function>,
    pub replicas: u32,
    /// `replicas` when its ReplicaSets were last sized.
    pub sized_for: u32,
    /// By revision, so the last is the new one.
    pub replica_sets: Vec<ReplicaSet>,
}

pub struct Function {
    pub spec: FunctionSpec,
    pub max_scale: u32,
    pub demand: u32,
    /// Whether it was `MaxScale`, and not the demand, that last lowered the replicas.
    pub was_cut: bool,
}

#[derive(Default)]
pub struct ReplicaSet {
    pub replicas: u32,
    pub refusal: Option<Refusal>,
}

/// A quota has refused a ReplicaSet's Pod.
#[derive(Clone, Copy, Default)]
pub struct Refusal {
    pub since: u64,
    pub retry: u64,
    /// Its `replicas` and its number of Pods then. A change to either brings a retry at once.
    pub seen: (u32, usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pod {
    pub id: u32,
    pub workload: usize,
    pub revision: usize,
    pub size: Size,
    pub class: Class,
    pub tier: Option<Tier>,
    pub created: u64,
    pub deletion_cost: i32,
    pub node: Option<usize>,
    pub nominated: Option<usize>,
    pub unschedulable: bool,
    pub preempted: bool,
    pub unready: bool,
    /// When its grace is over, once it is terminating.
    pub gone_at: Option<u64>,
}

impl Pod {
    pub fn is_live(&self) -> bool {
        self.gone_at.is_none()
    }

    pub fn is_running(&self) -> bool {
        self.node.is_some() && self.is_live()
    }
}

impl Workload {
    fn new(template: PodTemplate, class: Class, replicas: u32) -> Self {
        let replica_sets = vec![ReplicaSet::default()];
        Self {
            kind: "Deployment",
            template,
            class,
            function: None,
            replicas,
            sized_for: 0,
            replica_sets,
        }
    }

    /// Its Function's max(1, `MinScale`), if that has opted in.
    pub fn managed_floor(&self) -> Option<u32> {
        let function = self.function.as_ref()?;
        function.spec.managed.then(|| function.spec.floor())
    }

    pub fn revision(&self) -> usize {
        self.replica_sets.len() - 1
    }

    pub fn is_rolling_out(&self) -> bool {
        self.replica_sets[..self.revision()].iter().any(|old| old.replicas > 0)
    }
}

pub fn count<T>(items: impl Iterator<Item = T>) -> u32 {
    items.count().try_into().unwrap()
}

impl Cluster {
    pub fn new(scenario: &Scenario, traced: bool) -> Self {
        let class = if scenario.runtime_class { RUNTIME } else { Class::NONE };
        let mut workloads = Vec::new();
        for spec in &scenario.functions {
            let mut workload = Workload::new(spec.template.clone(), class, spec.min_scale);
            let max_scale = spec.floor();
            workload.function =
                Some(Function { spec: spec.clone(), max_scale, demand: 0, was_cut: false });
            workloads.push(workload);
        }
        let node = |spec: &NodeSpec| Node { spec: spec.clone(), state: NodeState::Schedulable };
        Self {
            now: 0,
            tiers: scenario.tiers,
            webhook_is_down: false,
            preferred_nodes: Vec::new(),
            preempted: Vec::new(),
            fair_sharing: scenario.fair_sharing,
            nodes: scenario.nodes.iter().map(node).collect(),
            workloads,
            pods: Vec::new(),
            quotas: scenario.quotas.clone(),
            version: 1,
            pods_created: 0,
            traced,
        }
    }

    #[allow(clippy::disallowed_macros, reason = "a test's output")]
    pub fn trace(&self, what: fmt::Arguments) {
        if self.traced {
            println!("{:>6} {what}", self.now);
        }
    }

    pub fn changed(&mut self, what: fmt::Arguments) {
        self.version += 1;
        self.trace(what);
    }

    pub fn apply(&mut self, change: &Change) {
        self.changed(format_args!("== {change:?}"));
        match change {
            Change::Demand(name, demand) => {
                let index = self.workload_named(name);
                self.workloads[index].function.as_mut().unwrap().demand = *demand;
            }
            Change::UpdateCode(name) => {
                let index = self.workload_named(name);
                self.workloads[index].replica_sets.push(ReplicaSet::default());
            }
            Change::AddService(service) => {
                let template = service.template.clone();
                self.workloads.push(Workload::new(template, service.class, service.replicas));
            }
            Change::ScaleService(name, replicas) => {
                let index = self.workload_named(name);
                self.workloads[index].replicas = *replicas;
            }
            Change::SetQuota(quota) => {
                self.quotas.retain(|other| other.namespace != quota.namespace);
                self.quotas.push(*quota);
            }
            Change::AddNode(spec) => {
                self.nodes.push(Node { spec: spec.clone(), state: NodeState::Schedulable });
            }
            Change::Cordon(name) => {
                let index = self.node_named(name);
                self.nodes[index].state = NodeState::Cordoned;
            }
            Change::RemoveNode(name) => {
                let index = self.node_named(name);
                self.nodes[index].state = NodeState::Deleted;
                self.pods.retain(|pod| pod.node != Some(index));
            }
        }
    }

    pub fn workload_named(&self, name: &str) -> usize {
        self.workloads.iter().position(|workload| workload.template.name == name).unwrap()
    }

    pub fn node_named(&self, name: &str) -> usize {
        self.nodes.iter().position(|node| node.spec.name == name).unwrap()
    }

    pub fn template(&self, pod: &Pod) -> &PodTemplate {
        &self.workloads[pod.workload].template
    }

    pub fn pod_name(&self, pod: &Pod) -> String {
        format!("{}-{}", self.template(pod).name, pod.id)
    }

    pub fn pod_named(&self, name: &str) -> Option<&Pod> {
        let id: u32 = name.rsplit_once('-')?.1.parse().ok()?;
        self.pods.iter().find(|pod| pod.id == id)
    }

    pub fn pod_mut(&mut self, id: u32) -> &mut Pod {
        self.pods.iter_mut().find(|pod| pod.id == id).unwrap()
    }

    /// Those that are not terminating.
    pub fn pods_of(&self, workload: usize, revision: usize) -> impl Iterator<Item = &Pod> {
        self.pods
            .iter()
            .filter(move |pod| pod.workload == workload && pod.revision == revision)
            .filter(|pod| pod.is_live())
    }

    pub fn running(&self, workload: usize) -> u32 {
        count(self.pods.iter().filter(|pod| pod.workload == workload && pod.is_running()))
    }

    pub fn quota_of(&self, workload: usize) -> Option<&QuotaSpec> {
        let namespace = self.workloads[workload].template.namespace;
        self.quotas.iter().find(|quota| quota.namespace == namespace)
    }

    pub fn quota_use<'a>(&self, quota: &QuotaSpec, pods: impl Iterator<Item = &'a Pod>) -> i64 {
        let covered = pods.filter(|pod| self.template(pod).namespace == quota.namespace);
        covered.map(|pod| quota.cost(pod.size)).sum()
    }

    /// A Pod that has no node goes at once.
    pub fn delete(&mut self, pod: &Pod, cause: &str) {
        self.delete_within(pod, self.template(pod).grace_seconds, cause);
    }

    pub fn delete_within(&mut self, pod: &Pod, grace: u64, cause: &str) {
        let name = self.pod_name(pod);
        self.changed(format_args!("{name} ends on {:?}: {cause}", pod.node));
        if pod.node.is_none() || grace == 0 {
            self.pods.retain(|other| other.id != pod.id);
        } else {
            self.pod_mut(pod.id).gone_at = Some(self.now + grace);
        }
    }

    /// The kubelets' part. Every Pod takes its whole grace.
    pub fn remove_terminated_pods(&mut self) {
        let before = self.pods.len();
        self.pods.retain(|pod| pod.gone_at.is_none_or(|gone_at| gone_at > self.now));
        let removed = before - self.pods.len();
        if removed > 0 {
            self.changed(format_args!("{removed} Pods are gone"));
        }
    }
}

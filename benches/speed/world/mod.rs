//! A generated cluster, the same in every run.
//!
//! For each node there are two DaemonSet Pods, two replicas of Functions, and a service of 26 Pods.

mod objects;
mod stored;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::stored::{Mould, stored};
use test_support::{Object, environment, object, priority_class};

const SERVICE_PODS: usize = 26;
const REPLICAS: usize = 5;
const SHAPES: usize = 100;
const ENVIRONMENTS: usize = 5;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct World {
    pub nodes: usize,
    /// A further Pod for each node is unbound, and half of those fit nowhere.
    pub waiting: bool,
    /// Every Function and every second service allows one of its Pods on a node.
    pub anti_affinity: bool,
    /// Each node has twenty replicas, and eight Pods of services.
    pub borrowed: bool,
}

/// Pods that differ only in name and node.
pub struct Workload {
    pub mould: Mould,
    /// Empty for an unbound Pod.
    pub nodes: Vec<String>,
}

impl Workload {
    pub fn pods(&self) -> impl Iterator<Item = String> {
        self.nodes.iter().enumerate().map(|(number, node)| self.mould.cast(number, node))
    }
}

impl World {
    pub fn new(nodes: usize) -> Self {
        Self { nodes, waiting: false, anti_affinity: false, borrowed: false }
    }

    pub fn functions(self) -> impl Iterator<Item = Value> {
        (0..self.nodes * 2 / REPLICAS).map(|number| {
            // A tenth are busy: their replicas are at `MaxScale`.
            let max_scale = if number % 10 == 0 { 5 } else { 50 };
            Self::function(&format!("function-{number}"), number).with_max_scale(max_scale)
        })
    }

    /// Of one of the hundred shapes.
    pub fn function(name: &str, number: usize) -> Value {
        let shape = number % SHAPES;
        let environment = format!("runtime-{}", number % ENVIRONMENTS);
        let cpu = 100 + shape * 10;
        let memory = 128 + shape * 37 % SHAPES * 32;
        objects::function(name, &environment).requesting(&format!("{cpu}m"), &format!("{memory}Mi"))
    }

    /// All that must exist before Functions and Pods.
    pub fn setting(self) -> Vec<Value> {
        let namespaces = (0..self.namespaces()).map(|n| object("Namespace", &format!("team-{n}")));
        let environments =
            (0..ENVIRONMENTS).map(|n| environment(&format!("runtime-{n}"), "100m", "128Mi"));
        let nodes = (0..self.nodes).map(|number| objects::node(&self.node(number), number));
        let class = priority_class(objects::RUNTIME_CLASS, objects::RUNTIME_PRIORITY);
        namespaces.chain(environments).chain(nodes).chain([class]).collect()
    }

    /// The Deployment and the HPA of a stored Function.
    pub fn companions(self, function: &Value) -> [Value; 2] {
        objects::companions(function, &self.replica(function), self.replicas())
    }

    /// Every Pod. `finish` adds what the API server would, where there is none.
    pub fn workloads(self, functions: &[Value], finish: fn(Value) -> Value) -> Vec<Workload> {
        let workload = |pod: Value, nodes| Workload { mould: Mould::new(&finish(pod)), nodes };
        let spread = |first: usize, pods: usize| (0..pods).map(|n| self.node(first + n)).collect();
        let mut all = Vec::new();
        for (name, port) in [("logs", 2020), ("metrics", 9100)] {
            all.push(workload(objects::daemon(name, port), spread(0, self.nodes)));
        }
        for (number, function) in functions.iter().enumerate() {
            all.push(workload(
                self.replica(function),
                spread(number * self.replicas(), self.replicas()),
            ));
        }
        let service_pods = if self.borrowed { 8 } else { SERVICE_PODS };
        for number in 0..self.nodes {
            let pod = self.service(&format!("service-{number}"), number);
            all.push(workload(pod, spread(number * service_pods, service_pods.min(self.nodes))));
        }
        for number in (0..self.nodes / 25).filter(|_| self.waiting) {
            let pod = self.service(&format!("waiting-{number}"), number);
            all.push(workload(objects::unbound(pod, number % 4 >= 2), vec![String::new(); 25]));
        }
        all
    }

    /// Unbound Pods that all fit, 25 to a service.
    pub fn crowd(self, pods: usize, finish: fn(Value) -> Value) -> Vec<Workload> {
        let workload = |number| {
            let pod = objects::unbound(self.service(&format!("crowd-{number}"), number), false);
            Workload { mould: Mould::new(&finish(pod)), nodes: vec![String::new(); 25] }
        };
        (0..pods / 25).map(workload).collect()
    }

    /// Unschedulable Pods that never preempt, each of a size and a service of its own.
    pub fn claims(self, count: usize) -> impl Iterator<Item = Value> {
        (0..count).map(move |number| {
            let name = format!("claim-{number}");
            let requests = json!({"cpu": format!("{}m", 500 + number * 15), "memory": "2Gi"});
            let failed =
                json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
            self.service(&name, number).with(json!({
                "metadata": {"name": name},
                "spec": {
                    "nodeName": null,
                    "preemptionPolicy": "Never",
                    "containers": [{"name": "app", "resources": {"requests": requests}}],
                },
                "status": {"phase": "Pending", "conditions": [failed]},
            }))
        })
    }

    /// A Pod of a service that is not among the workloads, to come and go.
    pub fn passer_by(self) -> Value {
        self.service("batch", 3)
    }

    pub fn node(self, number: usize) -> String {
        format!("worker-{:04}.compute.example.test", number % self.nodes)
    }

    fn replicas(self) -> usize {
        if self.borrowed { REPLICAS * 10 } else { REPLICAS }
    }

    fn namespaces(self) -> usize {
        self.nodes.div_ceil(25)
    }

    fn service(self, name: &str, number: usize) -> Value {
        let pod = objects::service(name, number);
        let pod = pod.in_namespace(&format!("team-{}", number % self.namespaces()));
        self.apart(pod, number.is_multiple_of(2).then(|| json!({"app.kubernetes.io/name": name})))
    }

    fn replica(self, function: &Value) -> Value {
        self.apart(objects::replica(function), Some(json!({"functionName": function.name()})))
    }

    fn apart(self, pod: Value, from: Option<Value>) -> Value {
        let Some(labels) = from.filter(|_| self.anti_affinity) else { return pod };
        pod.with(json!({"spec": {"affinity": {"podAntiAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [{
                "topologyKey": "kubernetes.io/hostname",
                "labelSelector": {"matchLabels": labels},
            }],
        }}}}))
    }
}

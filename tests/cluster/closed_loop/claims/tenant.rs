//! A namespace with nodes of its own, so that many scenarios share one rig at the same time.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::closed_loop::install::Chart;
use crate::closed_loop::rig::{Rig, Standing, environment_with_grace, full, sized, small};
use test_support::{
    Object, PodRecord, bare_environment, eventually, eventually_eq, eventually_some, node, object,
    pod, priority_class,
};

/// That of every replica, unless a scenario says otherwise.
pub const GRACE: u32 = 2;

/// The tenant's name, and what happens to it.
pub type Scenario = (&'static str, fn(&Tenant));

pub fn run_side_by_side(chart: &Chart, scenarios: &[Scenario]) {
    let rig = Rig::with_chart(&[], chart);
    rig.api.create(&priority_class("patient", 0));
    rig.api.create(&object("PriorityClass", "urgent").with(json!({"value": 1000})));
    let mut failed = Vec::new();
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for &(name, scenario) in scenarios {
            let rig = &rig;
            let run = move || scenario(&Tenant::new(rig, name, chart.tiers));
            let thread = thread::Builder::new().name(name.to_owned()).spawn_scoped(scope, run);
            threads.push((name, thread.unwrap()));
        }
        for (name, thread) in threads {
            if thread.join().is_err() {
                failed.push(name);
            }
        }
    });
    assert!(failed.is_empty(), "these scenarios failed: {failed:?}");
}

pub struct Tenant<'a> {
    pub rig: &'a Rig,
    pub namespace: &'static str,
    pub has_tiers: bool,
}

impl<'a> Tenant<'a> {
    fn new(rig: &'a Rig, namespace: &'static str, has_tiers: bool) -> Self {
        rig.api.create(&object("Namespace", namespace));
        let tenant = Self { rig, namespace, has_tiers };
        tenant.create_witness();
        tenant
    }

    /// Nodes, Functions and classes are known by name alone, so each tenant's have a prefix.
    pub fn name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.namespace)
    }

    pub fn create(&self, object: Value) -> Value {
        self.rig.api.create(&object.in_namespace(self.namespace))
    }

    pub fn add_node(&self, suffix: &str, cpu: &str, memory: &str) -> String {
        self.add_node_in_zone(suffix, cpu, memory, "one")
    }

    pub fn add_node_in_zone(&self, suffix: &str, cpu: &str, memory: &str, zone: &str) -> String {
        let name = self.name(suffix);
        let labels = json!({"tenant": self.namespace, "topology.kubernetes.io/zone": zone});
        self.rig
            .api
            .create(&node(&name, cpu, memory).with(json!({"metadata": {"labels": labels}})));
        name
    }

    /// Deploys an idle Function whose replicas take 500m, and returns its name.
    pub fn deploy_small(&self, suffix: &str) -> String {
        self.deploy(small(&self.name(suffix)), json!({}))
    }

    /// `podspec` is merged into that of the Function's Environment.
    pub fn deploy(&self, function: Value, podspec: Value) -> String {
        let name = function.name().to_owned();
        let grace = podspec["terminationGracePeriodSeconds"].as_u64();
        let grace = grace.map_or(GRACE, |seconds| seconds.try_into().unwrap());
        let podspec =
            json!({"containers": [], "nodeSelector": {"tenant": self.namespace}}).with(podspec);
        let environment = environment_with_grace(&name, grace)
            .in_namespace(self.namespace)
            .with(json!({"spec": {"runtime": {"podspec": podspec}}}));
        let function = function.in_namespace(self.namespace).with(json!({"spec": {
            "environment": {"namespace": self.namespace},
            "package": {"packageref": {"namespace": self.namespace}},
        }}));
        self.rig.deploy_in(&function, &environment);
        name
    }

    /// In turn, each Function starts this many replicas. Then all are busy, and at their ceilings.
    #[track_caller]
    pub fn fill(&self, functions: &[&str], replicas: i64) {
        for name in functions {
            self.rig.executor.set_demand(name, replicas);
            self.wait_for_replicas(name, replicas);
        }
        let expected: Vec<_> = functions.iter().map(|name| (*name, full(replicas))).collect();
        self.rig.reaches(&expected);
        for name in functions {
            self.rig.set_busy(name, true);
        }
    }

    /// Asks nothing of the API server, unlike [`Rig::reaches`].
    #[track_caller]
    pub fn wait_for_replicas(&self, function: &str, replicas: i64) {
        let count = usize::try_from(replicas).unwrap();
        eventually_eq(&format!("the replicas of {function}"), count, || {
            self.rig.running(function).len()
        });
    }

    /// A Pod for the tenant's nodes, whose label `app` is its name.
    pub fn pod(&self, cpu: &str) -> Value {
        let name = self.name("web");
        pod(&name, cpu, "64Mi").with(json!({
            "metadata": {"labels": {"app": name}},
            "spec": {"nodeSelector": {"tenant": self.namespace}},
        }))
    }

    /// The same, with the default priority and no right to preempt.
    pub fn patient_pod(&self, cpu: &str) -> Value {
        self.pod(cpu).with(json!({"spec": {"priorityClassName": "patient"}}))
    }

    /// Waits until this many Pods with the label have started since `arrival`, and returns how long
    /// that took.
    #[track_caller]
    pub fn wait_for_start(&self, label: (&str, &str), pods: usize, arrival: Instant) -> Duration {
        let delay = eventually_some(&format!("{pods} of {label:?} to start"), || {
            let history = self.rig.kubelet.history(label.0, label.1);
            let mut starts: Vec<_> = history.iter().filter_map(|pod| pod.started).collect();
            starts.retain(|started| *started >= arrival);
            starts.sort();
            starts.get(pods - 1).map(|last| *last - arrival)
        });
        println!("{}: started after {delay:.1?}", self.namespace);
        delay
    }

    #[track_caller]
    pub fn wait_until_unschedulable(&self, pod: &Value) {
        eventually("the Pod to be Unschedulable", || {
            self.rig.api.get(pod).text("/status/conditions/0/reason") == "Unschedulable"
        });
    }

    /// Reaches this state, and is still in it after a later pass. The calculated ceiling includes
    /// cuts that are not due yet, so none is on its way.
    #[track_caller]
    pub fn rests_at(&self, expected: &[(&str, Standing)]) {
        for (name, standing) in expected {
            self.wait_for_replicas(name, standing.running);
        }
        self.rig.reaches(expected);
        self.wait_for_a_later_pass();
        for (name, standing) in expected {
            assert_eq!(self.rig.standing(name), *standing, "{name} did not stay");
            assert_eq!(self.rig.calculated(name), Some(standing.ceiling), "the ceiling of {name}");
        }
    }

    /// The replicas of these Functions that have ended, none of which may be base.
    #[track_caller]
    pub fn victims(&self, functions: &[&str], since: Instant) -> Vec<PodRecord> {
        let ended = self.ended(functions, since);
        let tier = self.has_tiers.then_some("surplus");
        assert!(ended.iter().all(|pod| pod.tier.as_deref() == tier), "ended: {ended:#?}");
        ended
    }

    pub fn ended(&self, functions: &[&str], since: Instant) -> Vec<PodRecord> {
        let ended: Vec<_> =
            functions.iter().flat_map(|name| self.rig.ended_since(name, since)).collect();
        let preempted = ended.iter().filter(|pod| pod.preempted).count();
        println!("{}: {} ended, {preempted} of them preempted", self.namespace, ended.len());
        ended
    }

    /// An idle Function with a node to itself, in another namespace.
    fn create_witness(&self) {
        let name = self.name("witness");
        self.rig.api.create(&node(&name, "100", "100Gi"));
        let podspec = json!({"containers": [], "nodeSelector": {"kubernetes.io/hostname": name}});
        let runtime = json!({"spec": {"runtime": {"podspec": podspec}}});
        self.rig.api.load(&[bare_environment(&name).with(runtime), sized(&name, "990m", "16Mi")]);
    }

    /// Pods are watched in order. So once a new Pod has lowered the witness's capacity and has
    /// started, a pass and the kubelet have seen all that happened to Pods before.
    #[track_caller]
    pub fn wait_for_a_later_pass(&self) {
        let witness = self.name("witness");
        let capacity = || self.rig.metrics().of_function("capacity", &witness);
        let before = eventually_some("the witness's capacity", capacity);
        let name = format!("{witness}-{before}");
        let labels = json!({"metadata": {"labels": {"app": name}}});
        self.rig.api.create(&pod(&name, "1", "1Mi").on_node(&witness).with(labels));
        eventually_eq("the witness's capacity", Some(before - 1), capacity);
        eventually("the witness's Pod to start", || {
            self.rig.kubelet.history("app", &name).iter().any(PodRecord::is_running)
        });
    }
}

/// The Function of each replica, sorted.
pub fn functions_of(replicas: &[PodRecord]) -> Vec<&str> {
    let mut names: Vec<_> = replicas.iter().map(|pod| pod.labels.text("/functionName")).collect();
    names.sort_unstable();
    names
}

/// The node of each replica, sorted.
pub fn nodes_of(replicas: &[PodRecord]) -> Vec<&str> {
    let mut names: Vec<_> = replicas.iter().filter_map(|pod| pod.node.as_deref()).collect();
    names.sort_unstable();
    names
}

//! Builds one cluster, asks Autofission, and then lets the scheduler fill it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::bench::{Bench, is_bound};
use super::busy::Tolerance;
use super::rules::OTHER;
use super::world::World;
use test_support::{Client, Object, container, deployment, eventually, object, replica_labels};

const REPLICAS: &str = "functionUid";

pub struct Outcome {
    pub seed: u64,
    /// What `explain` printed.
    pub verdict: Value,
    pub placed: u64,
    /// No order of scheduling places fewer.
    pub lower_bound: u64,
    /// For an order-dependent verdict, the capacity once every Pod is bound and no order is left open.
    pub capacity_when_full: Option<u64>,
    pub features: BTreeSet<&'static str>,
}

impl Outcome {
    pub fn capacity(&self) -> u64 {
        let capacity = self.verdict["capacity"].as_u64();
        capacity.unwrap_or_else(|| panic!("seed {}: {:#}", self.seed, self.verdict))
    }

    pub fn order_dependent(&self) -> bool {
        self.verdict["orderDependent"] == true
    }

    pub fn agrees(&self) -> bool {
        if !self.order_dependent() {
            return self.capacity() == self.placed;
        }
        let is_near = if self.verdict["accuracy"] == "estimated" {
            Tolerance::Acceptable.allows(self.capacity(), self.placed)
        } else {
            (self.lower_bound..=self.placed).contains(&self.capacity())
        };
        is_near && self.capacity_when_full.is_none_or(|capacity| capacity == self.placed)
    }
}

struct Trial<'a> {
    bench: &'a mut Bench,
    api: Client,
    world: World,
    /// All that needs deleting, but for Pods.
    created: Vec<Value>,
    template: Value,
    replicas: u64,
}

pub fn run(bench: &mut Bench, seed: u64) -> Outcome {
    bench.set_default_class(seed / 20 % 2 == 1);
    let api = bench.plane.api.clone();
    let world = World::new(seed);
    let mut trial =
        Trial { bench, api, world, created: Vec::new(), template: Value::Null, replicas: 0 };
    trial.build();
    trial.bench.catch_up(seed);
    let leaving = trial.start_replicas();
    let verdict = trial.ask_while_pods_wait();
    for replica in &leaving {
        trial.api.delete(replica);
    }

    let features = trial.world.dice.features.clone();
    let mut outcome =
        Outcome { seed, verdict, placed: 0, lower_bound: 0, capacity_when_full: None, features };
    let expected = outcome.capacity() + 1;
    trial.fill_and_record(expected, &mut outcome);
    if !outcome.agrees() {
        // The scheduler may have turned the last one away before it saw a deletion.
        trial.fill_and_record(1, &mut outcome);
    }
    if !outcome.agrees() {
        trial.show(&outcome);
    }
    trial.clear();
    outcome
}

impl Trial<'_> {
    fn create(&mut self, objects: &[Value]) {
        self.created.extend(self.api.load(objects));
    }

    /// A Pod that a LimitRange or a quota refuses is simply not part of the cluster.
    fn offer(&self, pod: &Value) -> Option<Value> {
        let reply = self.api.try_create(pod);
        assert!(matches!(reply.status, 201 | 403 | 422), "{}", reply.text);
        if !reply.is_success() {
            return None;
        }
        match pod.get("status") {
            Some(status) => Some(self.api.set_status(pod, status)),
            None => Some(reply.json()),
        }
    }

    fn build(&mut self) {
        let World { namespace, workload, .. } = &self.world;
        let namespace = namespace.clone();
        let mut objects = Vec::new();
        if namespace != "plain" {
            objects.push(object("Namespace", &namespace));
        }
        objects.extend(self.world.limit_range.clone());
        objects.extend(
            [&self.world.quotas, &self.world.nodes, &workload.others]
                .into_iter()
                .flatten()
                .cloned(),
        );
        objects.push(workload.function.clone());
        self.create(&objects);

        let labels = replica_labels(self.created.last().unwrap()).with(json!({"tier": "x"}));
        self.template = json!({"metadata": {"labels": labels}, "spec": self.world.workload.spec});
        if self.world.workload.deployed {
            self.create(&[deployment("newdeploy-hello", &self.template).in_namespace(&namespace)]);
        }
        self.template["metadata"]["labels"]["pod-template-hash"] = "abc".into();
        if !self.world.quotas.is_empty() {
            self.wait_for_quotas();
        }
        for pod in &self.world.bound {
            self.offer(pod);
        }
    }

    /// Admission sees quotas in order, so it has seen the others once it enforces a later one.
    fn wait_for_quotas(&mut self) {
        let last = object("ResourceQuota", "last").in_namespace(&self.world.namespace);
        let probe = object("Secret", "last").in_namespace(&self.world.namespace);
        let none = json!({"secrets": "0"});
        let status = json!({"hard": none, "used": none});
        self.create(&[last.with(json!({"spec": {"hard": none}, "status": status}))]);
        eventually("admission to see the quotas", || self.api.dry_run(&probe).status == 403);
    }

    /// Returns whether the API server took them all.
    fn add_replicas(&mut self, count: u64) -> bool {
        (0..count).all(|_| {
            self.replicas += 1;
            let pod = object("Pod", &format!("hello-{}", self.replicas));
            self.offer(&pod.in_namespace(&self.world.namespace).with(self.template.clone()))
                .is_some()
        })
    }

    /// Lets the scheduler place some replicas. Returns those that are left terminating.
    fn start_replicas(&mut self) -> Vec<Value> {
        if self.world.running == 0 {
            return Vec::new();
        }
        // Nothing here would take a deleted Pod out of a quota.
        let may_delete = self.world.quotas.is_empty();
        let plain = self.template.clone();
        if may_delete && self.world.dice.mixes("injected sidecar", 25) {
            let containers = self.template["spec"]["containers"].as_array_mut().unwrap();
            containers.push(container("mesh", "100m", "100Mi"));
        }
        if may_delete && self.world.dice.mixes("injected placement", 25) {
            self.template["spec"]["nodeSelector"]["pool"] = "a".into();
            let mut all =
                self.template["spec"]["tolerations"].as_array().cloned().unwrap_or_default();
            all.push(json!({"key": "dedicated", "operator": "Exists"}));
            self.template["spec"]["tolerations"] = all.into();
        }
        self.add_replicas(self.world.running as u64);
        let (mut running, pending): (Vec<_>, Vec<_>) =
            self.bench.settled(REPLICAS).into_iter().partition(is_bound);
        if may_delete {
            for pod in &pending {
                self.api.delete(pod);
            }
        }
        // A nominee takes room from replicas by preempting them, which this scheduler never does.
        if running.iter().any(|pod| pod["spec"]["nodeName"] == "n0") {
            self.world.nominee = None;
            self.world.dice.features.remove("nominated Pod");
        }
        let Some(last) = running.pop() else {
            self.template = plain;
            return Vec::new();
        };
        // The scheduler knows nothing of evictions to come, so the two agree once they have begun.
        let is_beside_last = |pod: &&Value| pod["spec"]["nodeName"] == last["spec"]["nodeName"];
        let mut evicted: Vec<_> = running.iter().filter(is_beside_last).cloned().collect();
        let some_stay = evicted.len() < running.len();
        if may_delete && some_stay && self.world.dice.mixes("drain under a replica", 40) {
            let node = object("Node", last.text("/spec/nodeName"));
            self.api.patch(&node, &json!({"spec": {"unschedulable": true}}));
            evicted.push(last);
            for pod in &evicted {
                self.api.request("DELETE", &Client::path_of(pod), &json!({})).ok();
            }
            return evicted;
        }
        if may_delete && !running.is_empty() && self.world.dice.mixes("terminating replica", 40) {
            self.api.request("DELETE", &Client::path_of(&last), &json!({})).ok();
            return vec![last];
        }
        Vec::new()
    }

    /// The scheduler gets the waiting Pods only after Autofission has seen them unbound.
    fn ask_while_pods_wait(&mut self) -> Value {
        let label = json!({"metadata": {"labels": {"waits": "yes"}}});
        let nominee =
            self.world.nominee.clone().and_then(|pod| self.offer(&pod.with(label.clone())));
        self.bench.pause();
        if let Some(nominee) = &nominee {
            self.api.patch(nominee, &json!({"spec": {"schedulingGates": null}}));
        }
        for pod in &self.world.waiting {
            self.offer(&pod.clone().with(label.clone()));
        }
        let verdict = self.explain();
        self.bench.resume();
        if nominee.is_some() || !self.world.waiting.is_empty() {
            // Those that found no node must not race the replicas for what a leaving one frees.
            for pod in self.bench.settled("waits") {
                if !is_bound(&pod) && pod.name() != "nominee" && self.world.quotas.is_empty() {
                    self.api.delete(&pod);
                }
            }
        }
        verdict
    }

    fn explain(&self) -> Value {
        let namespace = self.world.workload.function.namespace();
        let explain = self.bench.plane.autofission().args(["explain", "hello", "-o", "json"]);
        let printed = explain.args(["-n", namespace]).run().succeeds().stdout;
        serde_json::from_str(&printed).unwrap()
    }

    fn fill_and_record(&mut self, expected: u64, outcome: &mut Outcome) {
        let bound = self.fill(expected);
        outcome.placed = bound.len() as u64;
        outcome.lower_bound = self.lower_bound(&bound);
        // Replicas may yield to a Pod that still waits, which this scheduler would not show.
        if outcome.order_dependent() && self.bench.settled("waits").iter().all(is_bound) {
            outcome.capacity_when_full = Some(self.explain()["capacity"].as_u64().unwrap());
        }
    }

    /// What any order of scheduling would place, judged by where this one bound the replicas.
    fn lower_bound(&self, replicas: &[Value]) -> u64 {
        let has = |pod: &Value, rule: &str| !pod["spec"]["affinity"][rule].is_null();
        let waiting = self.world.waiting.len() + usize::from(self.world.nominee.is_some());
        let spans_nodes = has(&self.template, "podAffinity")
            || has(&self.template, "podAntiAffinity")
            || self.world.waiting.iter().any(|pod| has(pod, "podAntiAffinity"));
        if spans_nodes {
            // One Pod can close a whole zone. With none waiting, the first replica always fits.
            return u64::from(waiting == 0 && !replicas.is_empty());
        }
        // At worst, each waiting Pod takes all the room on one of the fullest nodes.
        let mut by_node = BTreeMap::<&str, u64>::new();
        for replica in replicas {
            *by_node.entry(replica.text("/spec/nodeName")).or_default() += 1;
        }
        let mut counts: Vec<_> = by_node.into_values().collect();
        counts.sort_unstable();
        counts.iter().rev().skip(waiting).sum()
    }

    /// Adds replicas until one stays Pending or is refused, and returns those that are bound.
    fn fill(&mut self, expected: u64) -> Vec<Value> {
        let mut step = expected.saturating_sub(self.replicas).max(1);
        loop {
            let accepted = self.add_replicas(step);
            let replicas = self.bench.settled(REPLICAS);
            if !accepted || !replicas.iter().all(is_bound) {
                return replicas.into_iter().filter(is_bound).collect();
            }
            step = 2;
        }
    }

    fn show(&self, outcome: &Outcome) {
        eprintln!("seed {}: the scheduler placed {}", outcome.seed, outcome.placed);
        eprintln!(
            "lower bound {}, when full {:?}",
            outcome.lower_bound, outcome.capacity_when_full
        );
        eprintln!("{}\n{}", outcome.verdict, self.template);
        for mut object in
            ["Node", "LimitRange", "ResourceQuota", "Pod"].map(|k| self.api.list(k)).concat()
        {
            object["metadata"]["managedFields"].take();
            eprintln!("{object}");
        }
    }

    fn clear(self) {
        for namespace in [&self.world.namespace, OTHER] {
            let pods = format!("/api/v1/namespaces/{namespace}/pods");
            self.api.request("DELETE", &pods, &json!({"gracePeriodSeconds": 0})).ok();
        }
        for object in self.created.iter().rev() {
            self.api.delete(object);
            if object["kind"] == "Namespace" {
                let emptied = self.api.get(object).with(json!({"spec": {"finalizers": []}}));
                self.api.request("PUT", &(Client::path_of(object) + "/finalize"), &emptied).ok();
            }
        }
    }
}

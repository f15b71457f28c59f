//! A cluster in which `MaxScale` moves real Pods.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::install::{Chart, Installed, runtime_pod_spec};
use test_support::traffic::{Calls, OnSigterm};
use test_support::{
    Client, ControlPlane, Executor, Kubelet, Lease, Metrics, Object, PodRecord, bare_environment,
    eventually, eventually_eq, function, node,
};

/// Every change is written, so a ceiling that wavers cannot hide behind the write rules.
pub const EAGER: [&str; 2] = ["--yield-seconds=1", "--settle-seconds=0"];
/// Longer than the 2 s between two writes and the HPA's period together.
const QUIET: Duration = Duration::from_millis(3500);

/// Fields drop in this order, and the others use the control plane.
pub struct Rig {
    pub executor: Executor,
    pub kubelet: Kubelet,
    pub autofission: Installed,
    pub api: Client,
    pub plane: Lease,
}

/// What a Function has: `MaxScale`, bound replicas and Pending ones. Terminating ones do not count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Standing {
    pub ceiling: i64,
    pub running: i64,
    pub pending: i64,
}

/// At its ceiling, with none Pending.
pub fn full(replicas: i64) -> Standing {
    Standing { ceiling: replicas, running: replicas, pending: 0 }
}

/// Nodes with room for 8 replicas of [`small`] each.
pub fn nodes(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| node(name, "4", "8Gi")).collect()
}

/// With the fetcher, a replica takes 500m and 256Mi.
pub fn small(name: &str) -> Value {
    sized(name, "490m", "240Mi")
}

pub fn sized(name: &str, cpu: &str, memory: &str) -> Value {
    function(name, name).requesting(cpu, memory).with_max_scale(500)
}

/// The Environment of the Function of this name, with `--graceperiod`.
pub fn environment_with_grace(name: &str, seconds: u32) -> Value {
    bare_environment(name).with(json!({"spec": {"terminationGracePeriod": seconds}}))
}

impl Rig {
    /// With a daemon that has these flags and no tiers, and every Fission Pod in the runtime class.
    pub fn start(nodes: &[Value], flags: &[&str]) -> Self {
        let install = |plane: &ControlPlane| Installed::daemon(plane, flags);
        Self::new(nodes, Some(&runtime_pod_spec()), Kubelet::start, install)
    }

    /// With Autofission as `helm install` leaves it.
    pub fn with_chart(nodes: &[Value], chart: &Chart) -> Self {
        let pod_spec = chart.fission_values.then(runtime_pod_spec);
        Self::new(nodes, pod_spec.as_ref(), Kubelet::start, |plane| Installed::chart(plane, chart))
    }

    /// The same, with replicas that answer requests.
    pub fn serving(nodes: &[Value], chart: &Chart, on_sigterm: OnSigterm, calls: &Calls) -> Self {
        let kubelet = |api: &Client| Kubelet::serving(api, on_sigterm, calls);
        Self::new(nodes, None, kubelet, |plane| Installed::chart(plane, chart))
    }

    fn new(
        nodes: &[Value],
        pod_spec_patch: Option<&Value>,
        kubelet: impl FnOnce(&Client) -> Kubelet,
        install: impl FnOnce(&ControlPlane) -> Installed,
    ) -> Self {
        let plane = ControlPlane::lease();
        let kubelet = kubelet(&plane.api);
        plane.start_scheduler();
        plane.start_controllers(&[
            "deployment",
            "replicaset",
            "statefulset",
            "daemonset",
            "job",
            "disruption",
            "resourcequota",
            "endpointslice",
            "horizontalpodautoscaling",
        ]);
        plane.api.load(nodes);
        let executor = Executor::start(&plane.api, pod_spec_patch);
        let autofission = install(&plane);
        if autofission.writes_to_hpas() {
            executor.behave_as_with_metrics();
        }
        Self { executor, kubelet, autofission, api: plane.api.clone(), plane }
    }

    pub fn upgrade(&mut self, values: Value) {
        self.autofission.upgrade(&self.plane, values);
    }

    /// Creates an idle Function, and what Fission makes for it. Its Pods have no grace period.
    pub fn deploy(&self, function: &Value) {
        self.deploy_in(function, &bare_environment(function.name()));
    }

    pub fn deploy_on(&self, function: &Value, node_selector: &Value) {
        let podspec = json!({"containers": [], "nodeSelector": node_selector});
        let runtime = json!({"spec": {"runtime": {"podspec": podspec}}});
        self.deploy_in(function, &bare_environment(function.name()).with(runtime));
    }

    pub fn deploy_in(&self, function: &Value, environment: &Value) {
        self.api.create(environment);
        self.executor.deploy(&self.api.create(function));
    }

    pub fn set_busy(&self, name: &str, busy: bool) {
        self.executor.set_busy(name, busy);
    }

    /// Its replicas that have started and have not begun to end.
    pub fn running(&self, name: &str) -> Vec<PodRecord> {
        let mut replicas = self.kubelet.history("functionName", name);
        replicas.retain(PodRecord::is_running);
        replicas
    }

    /// Its replicas that have begun to end since then. One that was never bound served no request.
    pub fn ended_since(&self, name: &str, since: Instant) -> Vec<PodRecord> {
        let mut replicas = self.kubelet.history("functionName", name);
        replicas.retain(|pod| pod.node.is_some() && pod.ended.is_some_and(|ended| ended >= since));
        replicas
    }

    pub fn function(&self, name: &str) -> Value {
        self.api.get(&self.executor.function(name))
    }

    pub fn hpa(&self, name: &str) -> Value {
        self.api.get(&self.executor.hpa(name))
    }

    /// As it is stored.
    pub fn ceiling(&self, name: &str) -> i64 {
        if self.autofission.writes_to_hpas() {
            return self.hpa(name)["spec"]["maxReplicas"].as_i64().unwrap();
        }
        self.function(name).max_scale()
    }

    /// Its Pods that are not terminating.
    pub fn pods(&self, name: &str) -> Vec<Value> {
        let mut pods = self.api.list_where("Pod", &format!("labelSelector=functionName%3D{name}"));
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }

    pub fn pod_names(&self, name: &str) -> BTreeSet<String> {
        self.pods(name).iter().map(|pod| pod.name().to_owned()).collect()
    }

    pub fn standing(&self, name: &str) -> Standing {
        let pods = self.pods(name);
        let count = |bound: bool| {
            let is_bound = |pod: &&Value| pod["spec"]["nodeName"].is_string() == bound;
            i64::try_from(pods.iter().filter(is_bound).count()).unwrap()
        };
        let ceiling = self.ceiling(name);
        Standing { ceiling, running: count(true), pending: count(false) }
    }

    /// The ceiling as calculated, which may not be written yet.
    pub fn calculated(&self, name: &str) -> Option<i64> {
        self.metrics().of_function("ceiling", name)
    }

    pub fn metrics(&self) -> Metrics {
        self.autofission.metrics()
    }

    #[track_caller]
    pub fn reaches(&self, expected: &[(&str, Standing)]) {
        let wanted = expected.iter().map(|(name, standing)| (*name, *standing, true)).collect();
        eventually_eq::<Vec<_>>("each Function, and whether it is written", wanted, || {
            let read = |name| {
                let standing = self.standing(name);
                (name, standing, self.calculated(name) == Some(standing.ceiling))
            };
            expected.iter().map(|(name, _)| read(*name)).collect()
        });
    }

    /// Reaches this state, after which no Function is written and no Pod comes or goes.
    #[track_caller]
    pub fn settles(&self, expected: &[(&str, Standing)]) {
        self.reaches(expected);
        let pods = || expected.iter().map(|(name, _)| self.pod_names(name)).collect::<Vec<_>>();
        let settled_pods = pods();
        let mut versions = self.versions(expected);
        let mut quiet_since = Instant::now();
        let mut was_written = false;
        eventually("a quiet spell", || {
            for (name, standing) in expected {
                assert_eq!(self.standing(name), *standing, "{name} did not stay");
            }
            assert_eq!(pods(), settled_pods, "a Pod came or went");
            let latest = self.versions(expected);
            if latest != versions {
                // An annotation may follow the last number, once.
                assert!(!was_written, "the Functions did not come to rest");
                was_written = true;
                versions = latest;
                quiet_since = Instant::now();
            }
            quiet_since.elapsed() >= QUIET
        });
    }

    fn versions(&self, functions: &[(&str, Standing)]) -> Vec<String> {
        functions.iter().map(|(name, _)| self.function(name).version().to_owned()).collect()
    }

    /// How often `MaxScale` has changed direction since the last call.
    pub fn reversals(&self, name: &str) -> usize {
        let ceilings = self.executor.take_max_scales(name);
        println!("MaxScale of {name}: {ceilings:?}");
        ceilings.windows(3).filter(|w| (w[0] < w[1]) != (w[1] < w[2])).count()
    }
}

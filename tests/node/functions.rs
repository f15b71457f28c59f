//! Functions under requests, on the real kubelet and kube-proxy.

use serde_json::{Value, json};

use crate::chart::enforce_restricted;
use crate::machine::{Machine, Tunnel, is_ready};
use crate::wait;
use test_support::traffic::{Callers, Calls};
use test_support::{
    Client, Executor, Object, bare_environment, function, object, pod, release::Release,
};

/// The node has two CPUs, of which Autofission takes 50m. A replica takes 400m.
const CAPACITY: usize = 4;

pub struct Functions<'a> {
    api: &'a Client,
    executor: Executor,
    tunnel: Tunnel,
}

impl<'a> Functions<'a> {
    pub fn start(machine: &'a Machine) -> Self {
        let api = &machine.plane.api;
        Self { api, executor: Executor::start(api, None), tunnel: machine.tunnel }
    }

    /// As after a plain `fission env create`: it runs as root, and has no grace.
    pub fn a_plain_one_gives_way(&self) {
        self.deploy("plain", 0);
        self.gives_way("plain");
    }

    pub fn an_extra_base_replica_is_replaced(&self) {
        let function = self.executor.function("plain");
        let set_min_scale = |value: u32| {
            self.api.patch(&function, &json!({}).with_strategy(json!({"MinScale": value})))
        };
        set_min_scale(2);
        self.executor.set_demand("plain", 2);
        self.has("plain", 2);
        let callers = self.call("plain");
        self.each_replica_serves("plain", &callers);

        set_min_scale(0);
        let is_surplus =
            |pod: &Value| pod["metadata"]["labels"]["autoscaling.fission.io/tier"] == "surplus";
        wait("a surplus successor", || self.pods("plain").iter().any(is_surplus));
        self.has("plain", 2);
        self.each_replica_serves("plain", &callers);
        callers.stop(&Calls::default()).assert_nothing_lost();
        self.executor.set_demand("plain", 0);
        self.has("plain", 0);
    }

    pub fn get_their_own_max_scale_back(&self, release: &Release) {
        release.helm("uninstall", &[]).succeeds();
        for name in ["plain", "strict"] {
            assert_eq!(self.api.max_scale(&self.executor.function(name)), 50);
        }
        assert!(!self.api.exists(&object("PriorityClass", "autofission-runtime")));
    }

    pub fn a_restricted_one_that_ignores_sigterm_gives_way(&self) {
        enforce_restricted(self.api, "default");
        let deployment = self.deploy("strict", 360);
        let edit = |mut stored: Value| {
            let spec = &mut stored["spec"]["template"]["spec"];
            restrict(spec);
            spec["containers"][0]["env"] = json!([{"name": "IGNORE_SIGTERM", "value": "1"}]);
            stored
        };
        self.api.try_update(&deployment, edit).ok();
        self.gives_way("strict");
    }

    pub fn one_whose_drain_cannot_be_pulled_runs_without(&self) {
        self.executor.set_demand("strict", 1);
        let function = self.executor.function("strict");
        let failures = || self.api.events(&function, "DrainFailed");
        wait("the pull to fail", || !failures().is_empty());
        assert!(failures()[0].text("/note").contains("ImagePull"), "{:#?}", failures());
        wait(
            "a replica without a drain",
            || matches!(&self.pods("strict")[..], [pod] if is_ready(pod) && !has_drain(pod)),
        );
        let callers = self.call("strict");
        self.each_replica_serves("strict", &callers);
        callers.stop(&Calls::default()).assert_nothing_lost();
    }

    fn gives_way(&self, name: &str) {
        self.executor.set_busy(name, true);
        self.has(name, CAPACITY);
        let callers = self.call(name);
        self.each_replica_serves(name, &callers);

        let mut service = pod("web", "1", "64Mi");
        restrict(&mut service["spec"]);
        self.api.create(&service);
        wait("the service", || {
            let status = self.api.get(&service)["status"].take();
            assert_ne!(status["phase"], "Failed", "{status:#}");
            status["phase"] == "Running"
        });
        self.has(name, 2);

        self.api.request("DELETE", &Client::path_of(&service), &Value::Null).ok();
        self.has(name, CAPACITY);
        self.each_replica_serves(name, &callers);
        let failures = self.api.events(&self.executor.function(name), "DrainFailed");
        for pod in self.pods(name) {
            assert!(has_drain(&pod), "{:#} {failures:#?}", pod["metadata"]);
        }
        self.executor.set_demand(name, 1);
        self.has(name, 1);
        let outcome = callers.stop(&Calls::default());
        println!("{name}: {outcome:?}");
        outcome.assert_nothing_lost();

        self.executor.set_demand(name, 0);
        self.has(name, 0);
        assert_eq!(self.kubelet_warnings(), Vec::<String>::new());
    }

    /// Returns its Deployment.
    fn deploy(&self, name: &str, grace: u32) -> Value {
        let grace = json!({"spec": {"terminationGracePeriod": grace}});
        self.api.create(&bare_environment(name).with(grace));
        let function = function(name, name).requesting("380m", "32Mi").with_max_scale(50);
        self.executor.deploy(&self.api.create(&function));
        self.api.list_where("Deployment", &selector(name)).remove(0)
    }

    fn pods(&self, name: &str) -> Vec<Value> {
        self.api.list_where("Pod", &selector(name))
    }

    /// No other is left, and no container is killed on the way.
    #[track_caller]
    fn has(&self, name: &str, replicas: usize) {
        wait(&format!("{replicas} replicas of {name}"), || {
            let pods = self.pods(name);
            for container in pods
                .iter()
                .filter_map(|pod| pod["status"]["containerStatuses"].as_array())
                .flatten()
            {
                assert_ne!(container["state"]["terminated"]["exitCode"], 137, "{container:#}");
            }
            let stays =
                |pod: &Value| is_ready(pod) && pod["metadata"]["deletionTimestamp"].is_null();
            pods.len() == replicas && pods.iter().all(stays)
        });
    }

    fn call(&self, name: &str) -> Callers {
        let address = format!("{}:80", self.executor.service(name).text("/spec/clusterIP"));
        let tunnel = self.tunnel;
        Callers::dialing(move || tunnel.dial(&address).ok(), 16, 100..=2000)
    }

    #[track_caller]
    fn each_replica_serves(&self, name: &str, callers: &Callers) {
        wait("each replica to serve", || {
            self.pods(name).iter().all(|pod| callers.was_answered_by(pod.name()))
        });
    }

    /// About Functions' Pods and their neighbours.
    fn kubelet_warnings(&self) -> Vec<String> {
        let mut events = self.api.list_where("Event", "fieldSelector=type%3DWarning");
        events.retain(|event| {
            event["reportingController"] == "kubelet"
                && event["regarding"]["namespace"] == "default"
        });
        // Emulation makes these two slow. The kubelet stops them before it ends a Pod.
        events.retain(|event| {
            !["Startup probe", "Liveness probe"]
                .iter()
                .any(|probe| event.text("/note").starts_with(probe))
        });
        let describe = |event: &Value| format!("{}: {}", event["regarding"], event["note"]);
        events.iter().map(describe).collect()
    }
}

fn selector(name: &str) -> String {
    format!("labelSelector=functionName%3D{name}")
}

fn has_drain(pod: &Value) -> bool {
    pod["spec"]["containers"]
        .as_array()
        .unwrap()
        .iter()
        .any(|each| each["name"] == "autofission-drain")
}

/// Each container gets what `restricted` asks for, a user other than the drain's and a read-only root.
fn restrict(spec: &mut Value) {
    for container in spec["containers"].as_array_mut().unwrap() {
        container["securityContext"] = json!({
            "runAsNonRoot": true,
            "runAsUser": 10001,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        });
    }
}

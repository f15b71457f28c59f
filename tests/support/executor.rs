//! A stand-in for Fission's executor, and for the load on each Function.
//!
//! No metrics are served, so load raises the HPA's minimum, in the steps that the HPA would take.
//! The real HPA scales up to that, and down to its maximum. Where the minimum matters, see
//! [`Executor::behave_as_with_metrics`].

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::client::Client;
use super::objects::{Object, object};
use super::watch::{Change, Controller, Running};
use super::workloads::{self, min_scale};

const STEP: Duration = Duration::from_millis(500);

/// Functions are known by name alone, whatever their namespace.
pub struct Executor {
    api: Client,
    pod_spec_patch: Value,
    functions: Running<Functions>,
}

impl Executor {
    /// `pod_spec_patch` is `runtimePodSpec.podSpec` of Fission's chart, if that is enabled.
    pub fn start(api: &Client, pod_spec_patch: Option<&Value>) -> Self {
        if let Some(patch) = pod_spec_patch {
            let config_map = object("ConfigMap", "runtime-podspec-patch").in_namespace("fission");
            let data = json!({"data": {"runtime-podspec-patch.yaml": patch.to_string()}});
            api.create(&config_map.with(data));
        }
        let functions = Functions {
            api: api.clone(),
            by_name: BTreeMap::new(),
            with_metrics: false,
            stalled: false,
        };
        Self {
            api: api.clone(),
            pod_spec_patch: pod_spec_patch.cloned().unwrap_or_else(|| json!({})),
            functions: Running::start(api, &["Function", "Deployment"], functions),
        }
    }

    /// Creates the Deployment, the Service and the HPA of a stored Function, as they are once it is idle.
    pub fn deploy(&self, function: &Value) {
        // While this is locked, no change to these objects is passed over as unknown.
        let mut functions = self.functions.lock();
        let function = self.api.get(function);
        let environment = object("Environment", function.text("/spec/environment/name"));
        let environment = self.api.get(&environment.in_namespace(function.namespace()));
        let deployment = workloads::newdeploy(&function, &environment, &self.pod_spec_patch);
        self.api.create(&workloads::service(&deployment));
        let deployment = self.api.create(&deployment);
        let deployed = Deployed {
            hpa: self.api.create(&workloads::hpa(&function, &deployment)),
            deployment,
            max_scales: vec![function.max_scale()],
            function: function.clone(),
            copied_max_scale: function.max_scale(),
            last_step: Instant::now(),
            demand: 0,
        };
        functions.by_name.insert(function.name().to_owned(), deployed);
    }

    /// A deployed Function, as last seen.
    pub fn function(&self, name: &str) -> Value {
        self.functions.lock().named(name).function.clone()
    }

    /// Its HPA, as this last wrote it.
    pub fn hpa(&self, name: &str) -> Value {
        self.functions.lock().named(name).hpa.clone()
    }

    /// Its Service, as it is stored.
    pub fn service(&self, name: &str) -> Value {
        self.api.get(&workloads::service(&self.functions.lock().named(name).deployment))
    }

    /// After a restart, Fission's executor adopts each Service and writes its ports again.
    pub fn restart(&self) {
        let ports = json!({"spec": {"ports": workloads::service_ports()}});
        for service in self.api.list_where("Service", "labelSelector=executorType%3Dnewdeploy") {
            self.api.try_update(&service, |stored| stored.with(ports.clone())).ok();
        }
    }

    /// From now on the HPA's minimum is left alone, and its maximum is written only when `MaxScale`
    /// changes, as Fission does. Load scales the Deployment up to that maximum.
    pub fn behave_as_with_metrics(&self) {
        self.functions.lock().with_metrics = true;
    }

    /// From now on it does nothing, as when its workers all wait for cold starts.
    pub fn stall(&self) {
        self.functions.lock().stalled = true;
    }

    /// The replicas that its requests would keep busy. From 0 it is a cold start.
    pub fn set_demand(&self, function: &str, replicas: i64) {
        self.functions.lock().named(function).demand = replicas;
    }

    /// A busy Function wants every replica that it may have, and an idle one falls to `MinScale`.
    pub fn set_busy(&self, function: &str, busy: bool) {
        self.set_demand(function, if busy { i64::MAX } else { 0 });
    }

    /// `fission function update --code`: the fetcher is told of a new package, so the Pods roll.
    pub fn update_code(&self, function: &str) {
        let mut functions = self.functions.lock();
        let deployed = functions.named(function);
        let version = deployed.function.version();
        let package = json!({"spec": {"package": {"packageref": {"resourceversion": version}}}});
        self.api.patch(&deployed.function, &package);
        let mut spec = deployed.deployment["spec"]["template"]["spec"].clone();
        spec["containers"][1]["command"] = json!(["/fetcher", "-specialize-request", version]);
        self.api.patch(&deployed.deployment, &json!({"spec": {"template": {"spec": spec}}}));
    }

    /// Creates an Environment and its poolmgr pool, and returns the pool's Deployment.
    pub fn create_pool(&self, environment: &Value) -> Value {
        let environment = self.api.create(environment);
        self.api.create(&workloads::pool(&environment, &self.pod_spec_patch))
    }

    /// The values that `MaxScale` has had since the last call, beginning with the one it had then.
    pub fn take_max_scales(&self, function: &str) -> Vec<i64> {
        let mut functions = self.functions.lock();
        let deployed = functions.named(function);
        std::mem::replace(&mut deployed.max_scales, vec![deployed.function.max_scale()])
    }
}

struct Functions {
    api: Client,
    by_name: BTreeMap<String, Deployed>,
    with_metrics: bool,
    stalled: bool,
}

impl Functions {
    fn named(&mut self, name: &str) -> &mut Deployed {
        self.by_name.get_mut(name).unwrap_or_else(|| panic!("{name} has not been deployed"))
    }
}

impl Controller for Functions {
    fn observe(&mut self, Change { object, deleted }: Change) {
        let is_function = object["kind"] == "Function";
        let name =
            if is_function { object.name() } else { object.text("/metadata/labels/functionName") };
        if deleted {
            self.by_name.remove(name);
            return;
        }
        let Some(deployed) = self.by_name.get_mut(name) else {
            return;
        };
        if is_function {
            // `deploy` may have read a later version than the watch has reached.
            if generation(&object) < generation(&deployed.function) {
                return;
            }
            if object.max_scale() != deployed.function.max_scale() {
                deployed.max_scales.push(object.max_scale());
            }
            deployed.function = object;
        } else {
            deployed.deployment = object;
        }
    }

    fn reconcile(&mut self) {
        if self.stalled {
            return;
        }
        for deployed in self.by_name.values_mut() {
            if self.with_metrics {
                deployed.copy_max_scale(&self.api);
                deployed.scale_up(&self.api);
            } else {
                deployed.update_hpa(&self.api);
            }
            deployed.wake_or_reap(&self.api);
        }
    }
}

fn generation(object: &Value) -> Option<i64> {
    object["metadata"]["generation"].as_i64()
}

struct Deployed {
    function: Value,
    deployment: Value,
    hpa: Value,
    copied_max_scale: i64,
    last_step: Instant,
    demand: i64,
    max_scales: Vec<i64>,
}

impl Deployed {
    fn replicas(&self) -> i64 {
        self.deployment["spec"]["replicas"].as_i64().unwrap_or(0)
    }

    fn update_hpa(&mut self, api: &Client) {
        let maximum = self.function.max_scale();
        let next_step = if self.replicas() == 0 { 1 } else { (self.replicas() * 2).max(4) };
        let wanted = next_step.min(self.demand).max(min_scale(&self.function));
        let minimum = wanted.clamp(1, maximum);
        let spec = &self.hpa["spec"];
        if spec["minReplicas"] != minimum || spec["maxReplicas"] != maximum {
            let patch = json!({"spec": {"minReplicas": minimum, "maxReplicas": maximum}});
            self.hpa = api.patch(&self.hpa, &patch);
        }
    }

    fn copy_max_scale(&mut self, api: &Client) {
        let maximum = self.function.max_scale();
        if maximum != self.copied_max_scale {
            self.hpa = api.patch(&self.hpa, &json!({"spec": {"maxReplicas": maximum}}));
            self.copied_max_scale = maximum;
        }
    }

    /// One step of the HPA, which reads its maximum afresh, twice a second.
    fn scale_up(&mut self, api: &Client) {
        let replicas = self.replicas();
        if replicas == 0 || replicas >= self.demand || self.last_step.elapsed() < STEP {
            return;
        }
        self.last_step = Instant::now();
        let maximum = api.get(&self.hpa)["spec"]["maxReplicas"].as_i64().unwrap();
        let wanted = (replicas * 2).max(4).min(self.demand).min(maximum);
        if wanted > replicas {
            self.scale_to(api, wanted);
        }
    }

    /// A request wakes one replica. Replicas that the load does not need go at once.
    fn wake_or_reap(&self, api: &Client) {
        let needed = self.demand.max(min_scale(&self.function));
        let replicas = self.replicas().max(1).min(needed);
        if replicas != self.replicas() {
            self.scale_to(api, replicas);
        }
    }

    /// After a conflict, the watch brings the newer Deployment.
    fn scale_to(&self, api: &Client, replicas: i64) {
        let patch = json!({
            "metadata": {"resourceVersion": self.deployment.version()},
            "spec": {"replicas": replicas},
        });
        let reply = api.try_patch(&self.deployment, &patch);
        assert!(matches!(reply.status, 200 | 409), "{}", reply.text);
    }
}

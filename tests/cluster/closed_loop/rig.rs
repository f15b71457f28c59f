//! A cluster in which `MaxScale` moves real Pods.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::stand_ins::{StandIns, Tenant, workload};
use test_support::{
    Client, ControlPlane, Lease, Object, Webhook, environment, eventually, eventually_eq, function,
    function_deployment, node, object, priority_class,
};

/// Every change is written, so a ceiling that wavers cannot hide behind the write rules.
pub const EAGER: [&str; 2] = ["--yield-seconds=1", "--settle-seconds=0"];
/// Longer than the 2 s between two writes and the HPA's period together.
const QUIET: Duration = Duration::from_millis(3500);

/// Fields drop in this order, and the others use the control plane.
pub struct Rig {
    stand_ins: StandIns,
    webhook: Webhook,
    pub api: Client,
    _plane: Lease,
}

/// What a Function has: `MaxScale`, bound replicas and Pending ones.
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

impl Rig {
    pub fn start(nodes: &[Value], flags: &[&str]) -> Self {
        let plane = ControlPlane::lease();
        plane.start_scheduler();
        plane.start_controllers(&["deployment", "replicaset", "horizontalpodautoscaling"]);
        plane.api.load(nodes);
        plane.api.create(&priority_class("autofission-runtime", -10));
        Self {
            stand_ins: StandIns::start(&plane.api),
            webhook: plane.autofission().args(flags).webhook(&plane),
            api: plane.api.clone(),
            _plane: plane,
        }
    }

    /// Creates an idle Function, and what Fission makes for it.
    pub fn deploy(&self, function: &Value) {
        self.deploy_on(function, &json!({}));
    }

    pub fn deploy_on(&self, function: &Value, node_selector: &Value) {
        let name = function.name();
        let requests = &function["spec"]["resources"]["requests"];
        let cpu = requests.text("/cpu");
        let memory = requests.text("/memory");
        let spec = json!({
            "priorityClassName": "autofission-runtime",
            "nodeSelector": node_selector,
            "terminationGracePeriodSeconds": 0,
        });
        let podspec = spec.clone().with(json!({"containers": []}));
        let runtime = json!({"spec": {"runtime": {"podspec": podspec}}});
        self.api.create(&environment(name, cpu, memory).with(runtime));
        let stored = self.api.create(function);

        let deployment = function_deployment(&stored, cpu, memory)
            .with(json!({"spec": {"replicas": 0, "template": {"spec": spec}}}));
        let target =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment.name()});
        self.api.create(&deployment);
        self.api.create(&workload("HorizontalPodAutoscaler", name).with(json!({
            "metadata": {"labels": deployment["metadata"]["labels"]},
            "spec": {"scaleTargetRef": target, "maxReplicas": stored.max_scale()},
        })));
        self.stand_ins.tenants.lock().insert(name.to_owned(), Tenant::default());
    }

    pub fn set_busy(&self, name: &str, busy: bool) {
        self.stand_ins.tenants.lock().get_mut(name).unwrap().busy = busy;
    }

    pub fn function(&self, name: &str) -> Value {
        self.api.get(&object("Function", name))
    }

    pub fn pods(&self, name: &str) -> Vec<Value> {
        self.api.list_where("Pod", &format!("labelSelector=functionName%3D{name}"))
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
        let ceiling = self.function(name).max_scale();
        Standing { ceiling, running: count(true), pending: count(false) }
    }

    /// The ceiling as calculated, which may not be written yet.
    pub fn calculated(&self, name: &str) -> Option<i64> {
        self.webhook.daemon.metrics().of_function("ceiling", name)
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
        let mut tenants = self.stand_ins.tenants.lock();
        let ceilings = &mut tenants.get_mut(name).unwrap().ceilings;
        println!("MaxScale of {name}: {ceilings:?}");
        let reversals = ceilings.windows(3).filter(|w| (w[0] < w[1]) != (w[1] < w[2])).count();
        ceilings.drain(..ceilings.len().saturating_sub(1));
        reversals
    }
}

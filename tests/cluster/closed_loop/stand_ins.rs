//! Fission's executor, the kubelet and load, as one thread that polls the API server.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use test_support::{Client, Object};

const TICK: Duration = Duration::from_millis(200);

/// A deployed Function.
#[derive(Default)]
pub struct Tenant {
    /// Whether it wants every replica that it may have. Otherwise it scales to zero.
    pub busy: bool,
    /// Each value that its `MaxScale` has had.
    pub ceilings: Vec<i64>,
}

pub struct StandIns {
    pub tenants: Arc<Mutex<BTreeMap<String, Tenant>>>,
    running: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl StandIns {
    pub fn start(api: &Client) -> Self {
        let tenants = Arc::new(Mutex::new(BTreeMap::<String, Tenant>::new()));
        let (stop, stopped) = mpsc::channel();
        let api = api.clone();
        let shared = tenants.clone();
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                start_pods(&api);
                let mut tenants = shared.lock();
                for function in api.list("Function") {
                    if let Some(tenant) = tenants.get_mut(function.name()) {
                        follow(&api, &function, tenant);
                    }
                }
            }
        });
        Self { tenants, running: Some((stop, thread)) }
    }
}

impl Drop for StandIns {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            assert!(thread.join().is_ok() || thread::panicking(), "a stand-in failed");
        }
    }
}

/// Replicas have no grace period, as in Fission, so no deletion waits for a kubelet.
fn start_pods(api: &Client) {
    let ready = json!({"status": {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "True"}],
    }});
    for pod in api.list_where("Pod", "fieldSelector=status.phase%3DPending,spec.nodeName!%3D") {
        // It may be gone already.
        api.request("PATCH", &(Client::path_of(&pod) + "/status"), &ready);
    }
}

/// The Deployment or the HPA of a Function.
pub fn workload(kind: &str, function: &str) -> Value {
    test_support::object(kind, &format!("newdeploy-{function}-default"))
}

/// No metrics are served, so load raises the HPA's minimum, in the steps that the HPA would take.
/// The HPA itself scales up to that, and down to its maximum.
fn follow(api: &Client, function: &Value, tenant: &mut Tenant) {
    let ceiling = function.max_scale();
    if tenant.ceilings.last() != Some(&ceiling) {
        tenant.ceilings.push(ceiling);
    }
    let hpa = api.get(&workload("HorizontalPodAutoscaler", function.name()));
    let scale = Client::path_of(&workload("Deployment", function.name())) + "/scale";
    let replicas = api.request("GET", &scale, &Value::Null).ok()["spec"]["replicas"].as_i64();
    let replicas = replicas.unwrap_or(0);

    let least = if tenant.busy && replicas > 0 { (replicas * 2).max(4).min(ceiling) } else { 1 };
    if hpa["spec"]["minReplicas"] != least || hpa["spec"]["maxReplicas"] != ceiling {
        api.patch(&hpa, &json!({"spec": {"minReplicas": least, "maxReplicas": ceiling}}));
    }
    // A request wakes one replica, and the idle reaper removes all.
    if tenant.busy != (replicas > 0) {
        api.request("PATCH", &scale, &json!({"spec": {"replicas": i32::from(tenant.busy)}})).ok();
    }
}

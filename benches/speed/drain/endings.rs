//! The times of the closed loop in `tests/cluster/closed_loop/requests`.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::figures::{Sheet, percentile};
use test_support::{
    Client, ControlPlane, Executor, Kubelet, Object, PodRecord, environment, eventually,
    eventually_some, function, node, object, pod,
    traffic::{Callers, Calls, KubeProxy, OnSigterm},
};

const NAME: &str = "busy";
const ROUNDS: usize = 5;

struct Rig<'a> {
    api: &'a Client,
    executor: Executor,
    kubelet: Kubelet,
    calls: Calls,
}

pub fn endings(sheet: &mut Sheet) {
    for (label, grace, on_sigterm) in [
        ("Grace 0, obeys SIGTERM", 0, OnSigterm::Exit),
        ("Grace 360, ignores it", 360, OnSigterm::Ignore),
    ] {
        let plane = ControlPlane::start();
        let api = &plane.api;
        plane.start_scheduler();
        plane.start_controllers(&[
            "deployment",
            "replicaset",
            "resourcequota",
            "horizontalpodautoscaling",
            "endpointslice",
        ]);
        let grace = json!({"spec": {"terminationGracePeriod": grace}});
        api.load(&[node("a", "4", "8Gi"), environment("python", "480m", "224Mi").with(grace)]);
        let _daemon = plane.autofission().arg("--drain-image=drain").webhook_with_tiers(&plane);
        let calls = Calls::default();
        let kubelet = Kubelet::serving(api, on_sigterm, &calls);
        let kube_proxy = KubeProxy::start(api);
        let rig = Rig { api, executor: Executor::start(api, None), kubelet, calls };
        for name in [NAME, "cold"] {
            rig.executor.deploy(&api.create(&function(name, "python").with_max_scale(8)));
        }
        rig.scale(1);
        let callers = Callers::start(&kube_proxy, NAME, 48, 300..=2000);
        eventually("every caller to have its connection", || callers.finished() > 200);

        let mut put = |figure: &str, value| sheet.put(format!("{label}: {figure}"), value);
        let slowest = |measure: &dyn Fn() -> Duration| {
            percentile(&[(); ROUNDS].map(|()| measure().as_secs_f64()), 100)
        };
        put("least share 15 s after 1 to 8, % of even", rig.least_share());
        put("a service waits, s", slowest(&|| rig.service_waits()));
        put("old code after the new is ready, s", slowest(&|| rig.old_code_serves()));
        let hard = json!({"spec": {"hard": {"requests.cpu": "4"}}});
        api.create(&object("ResourceQuota", "team").with(hard));
        put("a cold start in a full quota waits, s", slowest(&|| rig.cold_start_waits()));

        let outcome = callers.stop(&rig.calls);
        put("requests", outcome.sent as f64);
        put("failed or ran twice", (outcome.failed.len() + outcome.ran_twice) as f64);
    }
}

impl Rig<'_> {
    fn replicas(&self, function: &str) -> Vec<PodRecord> {
        let mut pods = self.kubelet.history("functionName", function);
        pods.retain(|pod| pod.node.is_some() && pod.gone.is_none());
        pods
    }

    fn scale(&self, count: usize) {
        self.executor.set_demand(NAME, count.try_into().unwrap());
        eventually("the replicas", || {
            let replicas = self.replicas(NAME);
            replicas.len() == count && replicas.iter().all(PodRecord::is_running)
        });
    }

    /// Eight replicas, and time for the connections to reach them.
    fn fill(&self) {
        self.scale(8);
        sleep(Duration::from_secs(8));
    }

    fn least_share(&self) -> f64 {
        self.scale(8);
        sleep(Duration::from_secs(15));
        let first = self.calls.lock().len();
        sleep(Duration::from_secs(20));
        let calls = self.calls.lock()[first..].to_vec();
        let served = |pod: &PodRecord| calls.iter().filter(|call| call.pod == pod.name).count();
        let least = self.replicas(NAME).iter().map(served).min().unwrap();
        least as f64 / (calls.len() as f64 / 8.0) * 100.0
    }

    fn start_after(&self, arrival: Instant, label: &str, value: &str) -> Duration {
        eventually_some("the neighbour", || {
            let mut starts = self.kubelet.history(label, value).into_iter();
            starts.find_map(|pod| pod.started?.checked_duration_since(arrival))
        })
    }

    fn service_waits(&self) -> Duration {
        self.fill();
        let web = pod("web", "2", "1Gi").with(json!({"metadata": {"labels": {"app": "web"}}}));
        let arrival = Instant::now();
        self.api.create(&web);
        let wait = self.start_after(arrival, "app", "web");
        self.api.delete(&web);
        wait
    }

    fn cold_start_waits(&self) -> Duration {
        self.fill();
        let arrival = Instant::now();
        self.executor.set_demand("cold", 1);
        let wait = self.start_after(arrival, "functionName", "cold");
        self.executor.set_demand("cold", 0);
        eventually("it to end", || self.replicas("cold").is_empty());
        wait
    }

    /// From the start of the last new replica to that of the last call on an old one.
    fn old_code_serves(&self) -> Duration {
        self.fill();
        let old: Vec<_> = self.replicas(NAME).into_iter().map(|pod| pod.name).collect();
        self.executor.update_code(NAME);
        eventually("the rollout", || {
            self.replicas(NAME).iter().all(|pod| !old.contains(&pod.name))
        });
        let ready = self.replicas(NAME).iter().filter_map(|pod| pod.started).max().unwrap();
        let calls = self.calls.lock();
        let last = calls.iter().rfind(|call| old.contains(&call.pod)).unwrap();
        last.began.saturating_duration_since(ready)
    }
}

//! A control plane whose scheduler can be paused, and never preempts.

use std::net::{TcpListener, TcpStream};

use rustix::process::{Pid, Signal, WaitOptions, waitpid};
use serde_json::{Value, json};

use super::rules::OTHER;
use super::world;
use test_support::{
    ControlPlane, Lease, Object, Process, eventually, eventually_some, node, pod, priority_class,
    scheduler_config, scratch, tool,
};

/// The scheduler asks the extender only about a Pod that requests this.
const EXTENDER_RESOURCE: &str = "example.test/extender";

pub struct Bench {
    scheduler: Process,
    extender: TcpListener,
    pub plane: Lease,
    /// Has room for one Pod, and so for none after [`Bench::catch_up`].
    marker: Value,
    has_default_class: bool,
}

impl Bench {
    pub fn start() -> Self {
        let plane = ControlPlane::lease();
        let marker = node("marker", "0", "0").with(json!({
            "metadata": {"labels": null},
            "status": {"allocatable": {"pods": "1"}},
        }));
        plane.api.load(&world::fixtures());
        plane.api.create(&marker);
        // It may not write Events, which would cost as much as its bindings.
        let rules = json!([
            {"apiGroups": [""], "resources": ["pods/binding", "pods/status"], "verbs": ["*"]},
            {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
        ]);
        let account = plane.account("scheduler", &rules);
        let no_preemption = json!({"postFilter": {"disabled": [{"name": "DefaultPreemption"}]}});
        let mut config = scheduler_config(&account.kubeconfig);
        config["profiles"] = json!([{"plugins": no_preemption}]);
        let extender = TcpListener::bind("127.0.0.1:0").unwrap();
        extender.set_nonblocking(true).unwrap();
        config["extenders"] = json!([{
            "urlPrefix": format!("http://{}", extender.local_addr().unwrap()),
            "filterVerb": "filter",
            "httpTimeout": "10m",
            "managedResources": [{"name": EXTENDER_RESOURCE, "ignoredByScheduler": true}],
        }]);
        let path = scratch("scheduler").join("config.json");
        std::fs::write(&path, config.to_string()).unwrap();
        let scheduler =
            Process::spawn(tool("kube-scheduler").arg("--secure-port=0").arg("--config").arg(path));
        Self { scheduler, extender, plane, marker, has_default_class: false }
    }

    pub fn set_default_class(&mut self, wanted: bool) {
        let api = &self.plane.api;
        let class = priority_class("usual", 10).with(json!({"globalDefault": true}));
        if self.has_default_class == wanted {
            return;
        }
        self.has_default_class = wanted;
        if wanted {
            api.create(&class);
        } else {
            api.delete(&class);
        }
        eventually("admission to see the default class", || {
            let probe = api.dry_run(&pod("probe", "0", "0").in_namespace(OTHER)).ok();
            (probe["spec"]["priority"] == 10) == wanted
        });
    }

    /// Waits until the scheduler has seen every node and Pod so far. Once for each cluster.
    pub fn catch_up(&self, seed: u64) {
        let label = json!({"seed": seed.to_string()});
        self.plane.api.patch(&self.marker, &json!({"metadata": {"labels": label}}));
        let pod = pod("marker", "0", "0").in_namespace(OTHER);
        let pod = self.plane.api.create(&pod.with(json!({"spec": {"nodeSelector": label}})));
        eventually("the scheduler to catch up", || is_bound(&self.plane.api.get(&pod)));
    }

    /// Keeps the scheduler waiting for the extender until the connection is dropped, so that new
    /// Pods line up in its queue. After a pause it would take the first ones as they arrive, before
    /// it has seen those of a higher priority.
    pub fn hold_queue(&self) -> TcpStream {
        let mut blocker = pod("blocker", "0", "0").in_namespace(OTHER);
        blocker["spec"]["containers"][0]["resources"] = json!({"limits": {EXTENDER_RESOURCE: "1"}});
        blocker["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
        let blocker = self.plane.api.create(&blocker);
        let (connection, _) =
            eventually_some("the scheduler to call the extender", || self.extender.accept().ok());
        self.plane.api.delete(&blocker);
        connection
    }

    /// Unlike [`Bench::hold_queue`], works on full nodes too, where no extender is asked.
    pub fn pause(&mut self) {
        self.scheduler.signal(Signal::STOP);
        waitpid(Pid::from_raw(self.scheduler.id().cast_signed()), WaitOptions::UNTRACED).unwrap();
    }

    pub fn resume(&mut self) {
        self.scheduler.signal(Signal::CONT);
    }

    /// The Pods with a label, once the scheduler has bound or turned away each of them.
    pub fn settled(&self, label: &str) -> Vec<Value> {
        let failed = |pod: &Value| {
            let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
            pod["spec"].get("schedulingGates").is_some()
                || conditions.any(|condition| condition["reason"] == "Unschedulable")
        };
        let list = |query: &str| {
            self.plane.api.list_where("Pod", &format!("labelSelector={label}{query}"))
        };
        // Listing them all at each try would cost more than scheduling them.
        eventually("the scheduler to try each", || {
            list("&fieldSelector=spec.nodeName%3D&resourceVersion=0").iter().all(failed)
        });
        eventually_some("the scheduler to decide", || {
            let pods = list("");
            pods.iter().all(|pod| is_bound(pod) || failed(pod)).then_some(pods)
        })
    }
}

pub fn is_bound(pod: &Value) -> bool {
    pod["spec"].get("nodeName").is_some()
}

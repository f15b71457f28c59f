//! Requests through the real drain, at the chart's defaults.

mod endings;
mod releases;
mod stepping_back;

use std::ops::Deref;

use serde_json::Value;

use super::install::Chart;
use super::rig::{Rig, nodes, sized};
use test_support::traffic::{Callers, Calls, KubeProxy, OnSigterm};
use test_support::{eventually, eventually_eq};

/// Fields drop in this order.
struct Traffic {
    kube_proxy: KubeProxy,
    calls: Calls,
    rig: Rig,
}

/// With the fetcher and the drain a replica takes 500m, so the node holds 8.
fn function(name: &str) -> Value {
    sized(name, "480m", "224Mi")
}

fn defaults() -> Chart {
    Chart { drain: true, ..Chart::default() }
}

impl Traffic {
    fn start(chart: &Chart, on_sigterm: OnSigterm) -> Self {
        let calls = Calls::default();
        let rig = Rig::serving(&nodes(&["a"]), chart, on_sigterm, &calls);
        Self { kube_proxy: KubeProxy::start(&rig.api), calls, rig }
    }

    fn call(&self, name: &str) -> Callers {
        Callers::start(&self.kube_proxy, name, 48, 30..=300)
    }

    /// Returns once that many replicas run, and no other is left.
    #[track_caller]
    fn scale(&self, name: &str, replicas: usize) {
        self.executor.set_demand(name, replicas.try_into().unwrap());
        self.has(name, replicas);
    }

    #[track_caller]
    fn has(&self, name: &str, replicas: usize) {
        eventually_eq("the running replicas, and those on the node", (replicas, replicas), || {
            let all = self.kubelet.history("functionName", name);
            let bound = all.iter().filter(|pod| pod.node.is_some() && pod.gone.is_none());
            (all.iter().filter(|pod| pod.is_running()).count(), bound.count())
        });
    }

    /// Returns once each running replica has begun a call from now on.
    #[track_caller]
    fn each_replica_serves(&self, name: &str) {
        let before = self.calls.lock().len();
        eventually("each replica to serve", || self.all_have_served(name, before));
    }

    /// The same with new connections, since those to a replica without a drain stay there.
    #[track_caller]
    fn each_replica_is_reached(&self, name: &str) {
        let before = self.calls.lock().len();
        eventually("each replica to be reached", || {
            let callers = self.call(name);
            eventually("an answer", || callers.finished() > 0);
            callers.stop(&self.calls).assert_nothing_lost();
            self.all_have_served(name, before)
        });
    }

    fn all_have_served(&self, name: &str, first_call: usize) -> bool {
        let (replicas, calls) = (self.running(name), self.calls.lock());
        let serves = |pod: &str| calls[first_call..].iter().any(|call| call.pod == pod);
        !replicas.is_empty() && replicas.iter().all(|pod| serves(&pod.name))
    }

    fn target_port(&self, name: &str) -> Value {
        self.executor.service(name)["spec"]["ports"][0]["targetPort"].take()
    }

    /// How many of its running replicas have a drain.
    fn drains(&self, name: &str) -> usize {
        self.running(name).iter().filter(|pod| pod.has_drain).count()
    }
}

impl Deref for Traffic {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

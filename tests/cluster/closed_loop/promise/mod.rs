//! Nobody is worse off at the chart's defaults, whatever else the cluster has.

mod mesh;
mod nodes;
mod owed;
mod policies;
mod spread;
mod tiers;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    install::Chart,
    rig::{Rig, environment_with_grace, small},
};
use test_support::{Object, PodRecord, deployment, eventually_eq, node, pod};

/// One node, which holds 8 replicas.
fn cluster() -> Rig {
    Rig::with_chart(&[node("a", "4", "8Gi")], &Chart::default())
}

/// Its surplus replicas end in a second.
fn hello() -> Value {
    small("hello").with_max_scale(4).annotated("surplus-grace-seconds", "1")
}

fn template(name: &str, cpu: &str) -> Value {
    let spec =
        pod(name, cpu, "64Mi")["spec"].take().with(json!({"terminationGracePeriodSeconds": 0}));
    json!({"metadata": {"labels": {"app": name}}, "spec": spec})
}

fn service(name: &str, cpu: &str, replicas: usize) -> Value {
    deployment(name, &template(name, cpu)).with(json!({"spec": {"replicas": replicas}}))
}

impl Rig {
    /// In an Environment whose grace no test could wait out.
    fn deploy_patient(&self, function: &Value) {
        self.deploy_in(function, &environment_with_grace(function.name(), 360));
    }

    #[track_caller]
    fn fill(&self, name: &str, replicas: usize) {
        self.set_busy(name, true);
        self.runs(name, replicas);
    }

    #[track_caller]
    fn runs(&self, name: &str, replicas: usize) {
        eventually_eq("the running replicas", replicas, || self.running(name).len());
    }

    #[track_caller]
    fn app_runs(&self, name: &str, pods: usize) {
        let history = || self.kubelet.history("app", name);
        eventually_eq(name, pods, || history().iter().filter(|pod| pod.is_running()).count());
    }

    fn base(&self, name: &str) -> BTreeSet<String> {
        self.running(name).into_iter().filter(PodRecord::is_base).map(|pod| pod.name).collect()
    }

    /// Its output on one line.
    fn answer_to(&self, arguments: &[&str]) -> String {
        let stdout = self.plane.autofission().args(arguments).run().stdout;
        stdout.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

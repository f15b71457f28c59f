//! The ways in which Autofission runs in a closed loop.

use serde_json::{Value, json};

use crate::release::{Release, Replicas};
use test_support::{
    ControlPlane, Crds, Http, Metrics, Object, Webhook, eventually, node, object, priority_class,
    read_yaml, repository,
};

/// How the chart is installed. The default is `helm install` alone, with one replica.
pub struct Chart {
    pub tiers: bool,
    /// Whether Fission has `deploy/fission-values.yaml`, which puts its Pods in the runtime class.
    pub fission_values: bool,
    pub replicas: usize,
    /// Further values.
    pub values: Value,
}

impl Default for Chart {
    fn default() -> Self {
        let values = json!({"controller": {"yieldSeconds": 1}});
        Self { tiers: true, fission_values: false, replicas: 1, values }
    }
}

/// The Pod spec patch of `deploy/fission-values.yaml`.
pub fn runtime_pod_spec() -> Value {
    read_yaml(&repository("deploy/fission-values.yaml"))[0]["runtimePodSpec"]["podSpec"].take()
}

pub enum Installed {
    Daemon(Box<Webhook>),
    Chart { leader: Http, replicas: Option<Box<Replicas>>, values: Value },
}

impl Installed {
    pub fn daemon(plane: &ControlPlane, flags: &[&str]) -> Self {
        plane.api.create(&priority_class("autofission-runtime", -10));
        Self::Daemon(Box::new(plane.autofission().args(flags).webhook(plane)))
    }

    pub fn chart(plane: &ControlPlane, chart: &Chart) -> Self {
        // The release's own Pods get a node to themselves, so they take no replica's room.
        let taints = json!({"spec": {"taints": [{"key": "system", "effect": "NoSchedule"}]}});
        plane.api.create(&node("system", "1", "1Gi").with(taints));
        let values = json!({
            "tiers": {"enabled": chart.tiers},
            "nodeSelector": {"kubernetes.io/hostname": "system"},
            "tolerations": [{"key": "system", "operator": "Exists"}],
        });
        Crds::CertManager.install(&plane.api);
        let release = Release::new(plane, "autofission").with(values).with(chart.values.clone());
        release.deploy("install", &[]).succeeds();
        release.issue_certificate();

        // The first is ready before the next starts, so it takes the Lease.
        let replicas = release.start_replicas(chart.replicas);
        let lease = object("Lease", "autofission").in_namespace("fission");
        eventually("a leader", || {
            plane.api.try_get(&lease).json()["spec"]["holderIdentity"].is_string()
        });
        if chart.tiers {
            plane.wait_for_tiers();
        }
        let port = serde_json::from_value(release.values["metrics"]["port"].clone()).unwrap();
        Self::Chart {
            leader: Http::plain(port),
            replicas: Some(Box::new(replicas)),
            values: release.values,
        }
    }

    /// `helm upgrade` with these further values, and one new Pod in place of the old ones.
    pub fn upgrade(&mut self, plane: &ControlPlane, changes: Value) {
        let Self::Chart { replicas, values, .. } = self else { panic!("no chart is installed") };
        let release = Release::new(plane, "autofission").with(values.take()).with(changes);
        release.deploy("upgrade", &[]).succeeds();
        for pod in &mut replicas.take().unwrap().pods {
            pod.terminate().succeeds();
        }
        *replicas = Some(Box::new(release.start_replicas(1)));
        *values = release.values;
    }

    pub fn writes_to_hpas(&self) -> bool {
        matches!(self, Self::Chart { values, .. } if values["controller"]["writeTo"] == "hpa")
    }

    /// Those of the replica that reconciles.
    pub fn metrics(&self) -> Metrics {
        match self {
            Self::Daemon(webhook) => webhook.daemon.metrics(),
            Self::Chart { leader, .. } => Metrics(leader.get("/metrics").unwrap().text),
        }
    }
}

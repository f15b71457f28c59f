//! The ways in which Autofission runs in a closed loop.

use std::path::PathBuf;

use serde_json::{Value, json};

use test_support::release::{CHART, Release, Replicas};
use test_support::{
    ControlPlane, Crds, Http, Metrics, Object, Webhook, eventually, node, object, priority_class,
    read_yaml, repository,
};

/// How the chart is installed. The default has one replica, and no drain: where no request is sent,
/// a drain only makes a replica larger.
pub struct Chart {
    pub directory: PathBuf,
    pub tiers: bool,
    pub drain: bool,
    /// Whether Fission has `deploy/fission-values.yaml`, which puts its Pods in the runtime class.
    pub fission_values: bool,
    pub replicas: usize,
    /// Further values.
    pub values: Value,
}

impl Default for Chart {
    fn default() -> Self {
        let values = json!({"controller": {"yieldSeconds": 1}});
        Self {
            directory: repository(CHART),
            tiers: true,
            drain: false,
            fission_values: false,
            replicas: 1,
            values,
        }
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
        // An older chart knows no such value.
        let values =
            if chart.drain { values } else { values.with(json!({"drain": {"enabled": false}})) };
        Crds::CertManager.install(&plane.api);
        let release = Release::new(plane, "autofission").with(values).with(chart.values.clone());
        release.deploy_chart(&chart.directory, "install", &[]).succeeds();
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
        let release = self.release(plane).with(changes);
        release.deploy("upgrade", &[]).succeeds();
        self.stop();
        self.start(release);
    }

    pub fn release<'a>(&self, plane: &'a ControlPlane) -> Release<'a> {
        let Self::Chart { values, .. } = self else { panic!("no chart is installed") };
        Release::new(plane, "autofission").with(values.clone())
    }

    /// Ends the release's Pods.
    pub fn stop(&mut self) {
        let Self::Chart { replicas, .. } = self else { panic!("no chart is installed") };
        for pod in &mut replicas.take().unwrap().pods {
            pod.terminate().succeeds();
        }
    }

    /// Starts one Pod of the release as it is now.
    pub fn start(&mut self, release: Release) {
        let Self::Chart { replicas, values, .. } = self else { panic!("no chart is installed") };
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

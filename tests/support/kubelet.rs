//! A stand-in for every node's kubelet, which also keeps the history of each Pod.
//!
//! A bound Pod is Ready at once. A terminating one takes its whole grace period, as Fission's do.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::client::Client;
use super::objects::Object;
use super::watch::{Change, Controller, Running};

/// What became of one Pod.
#[derive(Debug, Clone)]
pub struct PodRecord {
    pub name: String,
    pub namespace: String,
    pub labels: Value,
    pub tier: Option<String>,
    /// `None` if it has never been bound.
    pub node: Option<String>,
    pub started: Option<Instant>,
    /// When its deletion began.
    pub ended: Option<Instant>,
    /// Whether the scheduler chose it as a victim.
    pub preempted: bool,
    /// When it is to be removed, while it is terminating.
    removal: Option<Instant>,
    is_gone: bool,
}

impl PodRecord {
    pub fn is_running(&self) -> bool {
        self.started.is_some() && self.ended.is_none()
    }

    pub fn is_base(&self) -> bool {
        self.tier.as_deref() == Some("base")
    }

    pub fn is_surplus(&self) -> bool {
        self.tier.as_deref() == Some("surplus")
    }

    fn new(pod: &Value) -> Self {
        let labels = pod["metadata"]["labels"].clone();
        Self {
            name: pod.name().to_owned(),
            namespace: pod.namespace().to_owned(),
            tier: labels["autoscaling.fission.io/tier"].as_str().map(str::to_owned),
            labels,
            node: None,
            started: None,
            ended: None,
            preempted: false,
            removal: None,
            is_gone: false,
        }
    }

    fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name)
    }
}

pub struct Kubelet(Running<Pods>);

impl Kubelet {
    /// Start it before the first Pod is created.
    pub fn start(api: &Client) -> Self {
        Self(Running::start(api, &["Pod"], Pods { api: api.clone(), by_uid: BTreeMap::new() }))
    }

    /// Every Pod that has had this label, including those that are gone.
    pub fn history(&self, label: &str, value: &str) -> Vec<PodRecord> {
        let pods = self.0.lock();
        pods.by_uid.values().filter(|pod| pod.labels[label] == value).cloned().collect()
    }

    /// Removes the terminating Pods that have this label, as if their grace had passed.
    pub fn skip_grace(&self, label: &str, value: &str) {
        for pod in self.0.lock().by_uid.values_mut() {
            if pod.labels[label] == value && pod.removal.is_some() {
                pod.removal = Some(Instant::now());
            }
        }
    }
}

struct Pods {
    api: Client,
    by_uid: BTreeMap<String, PodRecord>,
}

impl Controller for Pods {
    fn observe(&mut self, Change { object: pod, deleted }: Change) {
        let now = Instant::now();
        let uid = pod.text("/metadata/uid").to_owned();
        let record = self.by_uid.entry(uid).or_insert_with(|| PodRecord::new(&pod));
        record.node = pod["spec"]["nodeName"].as_str().map(str::to_owned);
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        record.preempted |= conditions.any(|entry| entry["reason"] == "PreemptionByScheduler");

        let grace = pod["metadata"]["deletionGracePeriodSeconds"].as_u64();
        if record.ended.is_none() && (deleted || grace.is_some()) {
            record.ended = Some(now);
            record.removal = grace.map(|seconds| now + Duration::from_secs(seconds));
        }
        record.is_gone = deleted;
    }

    fn reconcile(&mut self) {
        for (uid, pod) in &mut self.by_uid {
            if pod.is_gone {
                continue;
            }
            if pod.node.is_some() && pod.started.is_none() && pod.ended.is_none() {
                report_running(&self.api, pod);
                pod.started = Some(Instant::now());
            }
            if pod.removal.take_if(|removal| *removal <= Instant::now()).is_some() {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
                let reply = self.api.request("DELETE", &pod.path(), &options);
                assert!(matches!(reply.status, 200 | 404 | 409), "{}", reply.text);
            }
        }
    }
}

/// The scheduler orders victims by `startTime`, and the ReplicaSet by when they became Ready.
fn report_running(api: &Client, pod: &PodRecord) {
    let now = jiff::Timestamp::now().to_string();
    let patch = json!({"status": {
        "phase": "Running",
        "startTime": now,
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}],
    }});
    // Unlike a merge patch, this keeps the scheduler's conditions.
    let content_type = "application/strategic-merge-patch+json";
    let path = pod.path() + "/status";
    let reply = api.http.send("PATCH", &path, content_type, patch.to_string().as_bytes()).unwrap();
    assert!(matches!(reply.status, 200 | 404), "{}", reply.text);
}

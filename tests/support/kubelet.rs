//! A stand-in for every node's kubelet, which also keeps the history of each Pod.
//!
//! A bound Pod is Ready at once, and a terminating one takes its whole grace period. Only under
//! [`Kubelet::serving`] do replicas have processes, and they are gone when those have ended.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::client::Client;
use super::objects::Object;
use super::traffic::{Calls, OnSigterm, PodWorker};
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
    pub gone: Option<Instant>,
    /// Whether the scheduler chose it as a victim.
    pub preempted: bool,
    /// Whether a process of it outlasted the grace.
    pub killed: bool,
    pub has_drain: bool,
    /// When it is to be removed, while it is terminating.
    removal: Option<Instant>,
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
        let containers = pod["spec"]["containers"].as_array().unwrap();
        Self {
            name: pod.name().to_owned(),
            namespace: pod.namespace().to_owned(),
            tier: labels["autoscaling.fission.io/tier"].as_str().map(str::to_owned),
            labels,
            node: None,
            started: None,
            ended: None,
            gone: None,
            preempted: false,
            killed: false,
            has_drain: containers.iter().any(|container| container["name"] == "autofission-drain"),
            removal: None,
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
        Self::new(api, None)
    }

    /// Its replicas answer requests, and note each in `calls`.
    pub fn serving(api: &Client, on_sigterm: OnSigterm, calls: &Calls) -> Self {
        Self::new(api, Some((on_sigterm, calls.clone())))
    }

    fn new(api: &Client, runtimes: Option<(OnSigterm, Calls)>) -> Self {
        let pods =
            Pods { api: api.clone(), by_uid: BTreeMap::new(), runtimes, workers: BTreeMap::new() };
        Self(Running::start(api, &["Pod"], pods))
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
    /// If replicas serve requests.
    runtimes: Option<(OnSigterm, Calls)>,
    workers: BTreeMap<String, PodWorker>,
}

impl Controller for Pods {
    fn observe(&mut self, Change { object: pod, deleted }: Change) {
        let now = Instant::now();
        let uid = pod.text("/metadata/uid");
        let record = self.by_uid.entry(uid.to_owned()).or_insert_with(|| PodRecord::new(&pod));
        let is_newly_bound = record.node.is_none() && pod["spec"]["nodeName"].is_string();
        record.node = pod["spec"]["nodeName"].as_str().map(str::to_owned);
        record.tier = PodRecord::new(&pod).tier;
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        record.preempted |= conditions.any(|entry| entry["reason"] == "PreemptionByScheduler");
        if pod["status"]["phase"] == "Running" {
            record.started.get_or_insert(now);
        }

        let grace = pod["metadata"]["deletionGracePeriodSeconds"].as_u64().map(Duration::from_secs);
        if record.ended.is_none() && (deleted || grace.is_some()) {
            record.ended = Some(now);
            match self.workers.get(uid) {
                Some(worker) => worker.end(grace.unwrap_or_default()),
                None => record.removal = grace.map(|grace| now + grace),
            }
        }
        record.gone = deleted.then_some(now);

        if is_newly_bound && record.ended.is_none() {
            match &self.runtimes {
                Some((on_sigterm, calls)) if record.labels["executorType"] == "newdeploy" => {
                    let worker = PodWorker::start(&self.api, &pod, *on_sigterm, calls);
                    self.workers.insert(uid.to_owned(), worker);
                }
                _ => {
                    report(&self.api, &pod, &ready_status());
                    record.started = Some(Instant::now());
                }
            }
        }
    }

    fn reconcile(&mut self) {
        for (uid, pod) in &mut self.by_uid {
            if let Some(killed) = self.workers.get_mut(uid).and_then(PodWorker::take_result) {
                self.workers.remove(uid);
                pod.killed = killed;
                pod.removal = Some(Instant::now());
            }
            let is_due = pod.removal.take_if(|removal| *removal <= Instant::now()).is_some();
            if is_due && pod.gone.is_none() {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
                let reply = self.api.request("DELETE", &pod.path(), &options);
                assert!(matches!(reply.status, 200 | 404 | 409), "{}", reply.text);
            }
        }
    }
}

/// The scheduler orders victims by `startTime`, and the ReplicaSet by when they became Ready.
pub fn ready_status() -> Value {
    let now = jiff::Timestamp::now().to_string();
    json!({
        "phase": "Running",
        "startTime": now,
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}],
    })
}

pub fn report(api: &Client, pod: &Value, status: &Value) {
    // Unlike a merge patch, this keeps the scheduler's conditions.
    let content_type = "application/strategic-merge-patch+json";
    let path = Client::path_of(pod) + "/status";
    let patch = json!({"status": status}).to_string();
    let reply = api.http.send("PATCH", &path, content_type, patch.as_bytes()).unwrap();
    assert!(matches!(reply.status, 200 | 404), "{}", reply.text);
}

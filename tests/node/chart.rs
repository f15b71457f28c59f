//! The chart at its defaults, but for one timeout. Only cert-manager is a stand-in.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::machine::is_ready;
use crate::wait;
use test_support::release::Release;
use test_support::{Authority, Client, ControlPlane, Crds, Object, function, object};

fn pods(api: &Client) -> Vec<Value> {
    api.list_where("Pod", "labelSelector=app.kubernetes.io/name%3Dautofission")
}

fn log(api: &Client, pod: &Value) -> String {
    api.request("GET", &(Client::path_of(pod) + "/log"), &Value::Null).text
}

/// The webhooks fail open, so only a refusal shows that a review was answered.
fn is_reviewed(api: &Client) -> bool {
    let malformed = function("probe", "probe").annotated("max-scale", "many");
    api.dry_run(&malformed).text.contains("denied the request")
}

pub fn enforce_restricted(api: &Client, namespace: &str) {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    api.patch(&object("Namespace", namespace), &json!({"metadata": {"labels": labels}}));
}

pub fn installs(plane: &ControlPlane) -> Release<'_> {
    let api = &plane.api;
    Crds::CertManager.install(api);
    enforce_restricted(api, "fission");
    let mut release = Release::new(plane, "autofission");
    // While an emulated guest starts containers, a review can take longer than the default allows.
    release.values = json!({"tiers": {"timeoutSeconds": 30}});
    release.deploy("install", &[]).succeeds();
    release.issue_certificate();

    wait("two ready Pods", || pods(api).iter().filter(|pod| is_ready(pod)).count() == 2);
    wait("one of them to hold the Lease", || {
        let lease = api.try_get(&object("Lease", "autofission").in_namespace("fission")).json();
        pods(api).iter().any(|pod| lease.text("/spec/holderIdentity").starts_with(pod.name()))
    });
    wait("a review", || is_reviewed(api));
    for pod in pods(api) {
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
        let log = log(api, &pod);
        assert!(log.contains("started") && !log.contains("Grant"), "{log}");
    }
    release
}

pub fn takes_up_a_new_certificate(api: &Client, release: &Release) {
    let before = pods(api);
    let authority = Authority::generate();
    let pair = authority.issue(&["autofission.fission.svc"]);
    let files =
        json!({"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": authority.pem()});
    let secret = object("Secret", "autofission-tls").in_namespace("fission");
    api.patch(&secret, &json!({"stringData": files}));
    // The API server now trusts the new pair alone.
    release.inject_ca();

    wait("both Pods to serve the new certificate", || {
        before.iter().all(|pod| log(api, pod).matches("serving a certificate").count() == 2)
    });
    wait("a review with it", || is_reviewed(api));
}

pub fn upgrades_with_no_failed_review(api: &Client, release: &Release, flag: &str) {
    let old = pods(api);
    let is_over = AtomicBool::new(false);
    let answers = thread::scope(|scope| {
        let reviews = scope.spawn(|| {
            let mut answers = Vec::new();
            while !is_over.load(Relaxed) {
                answers.push(is_reviewed(api));
                thread::sleep(Duration::from_millis(100));
            }
            answers
        });
        let _stop = Raise(&is_over);
        release.deploy("upgrade", &[flag]).succeeds();
        wait("the rollout", || {
            let is_new = |pod: &Value| old.iter().all(|old| old.name() != pod.name());
            pods(api).iter().map(|pod| is_new(pod) && is_ready(pod)).eq([true, true])
        });
        is_over.store(true, Relaxed);
        reviews.join().unwrap()
    });
    let failed = answers.iter().filter(|answered| !**answered).count();
    println!("{failed} of {} reviews failed", answers.len());
    assert!(failed == 0 && !answers.is_empty());
}

/// So that a panic ends the thread which its scope waits for.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

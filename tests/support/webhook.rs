//! The daemon with its webhook on, and the API server's configuration for it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::binary::{Autofission, Daemon};
use super::client::Client;
use super::http::Http;
use super::objects::{OPT_IN, Object, function, object, pod, priority_class};
use super::pki::Authority;
use super::plane::ControlPlane;
use super::sandbox::{free_port, scratch};
use super::wait::eventually;

pub struct Webhook {
    pub daemon: Daemon,
    /// On 127.0.0.1.
    pub port: u16,
    /// Trusts [`Webhook::authority`].
    pub https: Http,
    pub authority: Authority,
    /// Holds `tls.crt` and `tls.key`.
    pub certificates: PathBuf,
}

impl Autofission {
    /// Adds the flags that serve the pair in `certificates` on a loopback port.
    pub fn serving(self, certificates: &Path, port: u16) -> Self {
        self.arg("--tls-cert-file")
            .arg(certificates.join("tls.crt"))
            .arg("--tls-private-key-file")
            .arg(certificates.join("tls.key"))
            .arg(format!("--webhook-address=127.0.0.1:{port}"))
    }

    /// A ready daemon with a webhook that the API server does not know of.
    pub fn unregistered_webhook(self) -> Webhook {
        let authority = Authority::generate();
        let certificates = scratch("tls");
        let port = free_port();
        authority.issue(&["127.0.0.1", "localhost"]).write(&certificates);
        let daemon = self.serving(&certificates, port).daemon();
        let https = Http::tls(&format!("https://127.0.0.1:{port}"), &authority.pem());
        Webhook { daemon, port, https, authority, certificates }
    }

    /// A ready daemon with a webhook that the API server calls.
    pub fn webhook(self, plane: &ControlPlane) -> Webhook {
        let webhook = self.unregistered_webhook();
        plane.register_webhook(&webhook.https.url, &webhook.authority.bundle());
        webhook
    }

    /// The same with tiers, and with the PriorityClasses that the chart would install.
    pub fn webhook_with_tiers(self, plane: &ControlPlane) -> Webhook {
        let preempting = json!({"preemptionPolicy": "PreemptLowerPriority"});
        plane.api.load(&[
            priority_class("autofission-base", -1).with(preempting),
            priority_class("autofission-runtime", -10),
            priority_class("autofission-surplus", -11),
        ]);
        let flags = [
            "--base-priority-class=autofission-base",
            "--burst-priority-class=autofission-runtime",
            "--surplus-priority-class=autofission-surplus",
        ];
        let webhook = self.args(flags).webhook(plane);
        plane.register_pod_webhook(&webhook.https.url, &webhook.authority.bundle());
        webhook
    }
}

impl ControlPlane {
    /// Registers `/mutate-pods`, failing closed, and waits until it is called. Tiers must be on.
    pub fn register_pod_webhook(&self, url: &str, ca_bundle: &str) {
        let configuration = object("MutatingWebhookConfiguration", "autofission-pods");
        self.api.create(&configuration.with(json!({"webhooks": [{
            "name": "pods.autoscaling.fission.io",
            "clientConfig": {"url": format!("{url}/mutate-pods"), "caBundle": ca_bundle},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "failurePolicy": "Fail",
            "timeoutSeconds": 30,
            "rules": [{
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "resources": ["pods", "services"],
                "operations": ["CREATE"],
            }],
            "objectSelector": {"matchExpressions": [{"key": "executorType", "operator": "Exists"}]},
        }]})));
        self.wait_for_tiers();
    }

    /// Waits until `doctor`'s probe comes back from the API server as a surplus replica.
    pub fn wait_for_tiers(&self) {
        let labels = json!({"metadata": {"labels": {"executorType": "newdeploy"}}});
        let probe = pod("autofission-doctor", "1m", "1Mi").with(labels);
        eventually("/mutate-pods to be called", || {
            self.api.dry_run(&probe).text.contains("safe-to-evict")
        });
    }

    /// Registers both routes for Functions with the opt-in key, and waits until they are called.
    /// Unlike the chart's they fail closed, so that a test sees every failed call.
    pub fn register_webhook(&self, url: &str, ca_bundle: &str) {
        let carries = |which: &str| {
            let has = |map| {
                format!("has({which}.metadata.{map}) && '{OPT_IN}' in {which}.metadata.{map}")
            };
            format!("{which} != null && ({} || {})", has("labels"), has("annotations"))
        };
        let register = |kind: &str, route: &str| {
            self.api.create(&object(kind, "autofission").with(json!({"webhooks": [{
                "name": format!("{route}.autoscaling.fission.io"),
                "clientConfig": {"url": format!("{url}/{route}"), "caBundle": ca_bundle},
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "failurePolicy": "Fail",
                "timeoutSeconds": 30,
                "rules": [{
                    "apiGroups": ["fission.io"],
                    "apiVersions": ["v1"],
                    "resources": ["functions"],
                    "operations": ["CREATE", "UPDATE"],
                }],
                "matchConditions": [{
                    "name": "opt-in-key",
                    "expression": format!("{} || {}", carries("object"), carries("oldObject")),
                }],
            }]})));
        };
        let probe = function("probe", "probe");
        register("ValidatingWebhookConfiguration", "validate");
        let malformed = probe.clone().annotated("max-scale", "many");
        eventually("/validate to be called", || {
            self.api.dry_run(&malformed).text.contains("denied the request")
        });
        register("MutatingWebhookConfiguration", "mutate");
        wait_for_mutation(&self.api, &probe);
    }
}

/// The CRD refuses a `MaxScale` of 0, so it passes only once `/mutate` fills it in.
fn wait_for_mutation(api: &Client, probe: &Value) {
    let unfilled = probe.clone().requesting("1m", "1Mi").with_max_scale(0);
    eventually("/mutate to be called", || api.dry_run(&unfilled).is_success());
}

impl Webhook {
    /// Posts a review to `/mutate` or `/validate`, and returns its `response`.
    #[track_caller]
    pub fn ask(&self, route: &str, review: &Value) -> Value {
        self.https.post(route, review.to_string().as_bytes()).unwrap().ok()["response"].take()
    }
}

/// An AdmissionReview of a Function: an UPDATE if there is an old one, else a CREATE.
pub fn review(new: &Value, old: Option<&Value>) -> Value {
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": format!("{:032x}", fastrand::u128(..)),
            "kind": {"group": "fission.io", "version": "v1", "kind": "Function"},
            "resource": {"group": "fission.io", "version": "v1", "resource": "functions"},
            "name": new.name(),
            "namespace": new.namespace(),
            "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
            "userInfo": {"username": "admin"},
            "object": new,
            "oldObject": old,
            "dryRun": false,
        },
    })
}

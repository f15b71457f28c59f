//! A stand-in for metrics-server, behind the API server's aggregator.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use test_support::{Authority, Client, Object, eventually, object, serve_json};

/// The resolution in metrics-server's manifest.
pub const WINDOW_SECONDS: f64 = 15.0;
const GROUP: &str = "metrics.k8s.io/v1beta1";

/// The `PodMetrics` of the last scrape.
pub type Scrape = Arc<Mutex<Vec<Value>>>;

pub fn start(api: &Client) -> Scrape {
    let scrape = Scrape::default();
    let latest = scrape.clone();
    let port = serve_json(&Authority::generate(), move |path, _| {
        let rest = path.strip_prefix("/apis/")?.strip_prefix(GROUP)?;
        if !rest.contains("/pods") {
            let pods = json!({"name": "pods", "namespaced": true, "kind": "PodMetrics", "verbs": ["list"]});
            return Some(
                json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": GROUP, "resources": [pods]}),
            );
        }
        let mut items = latest.lock().clone();
        items.retain(|item| {
            rest.contains(&format!("functionName%3D{}", item.text("/metadata/labels/functionName")))
        });
        Some(json!({"apiVersion": GROUP, "kind": "PodMetricsList", "items": items}))
    });
    api.create(
        &object("Service", "metrics")
            .with(json!({"spec": {"type": "ExternalName", "externalName": "localhost"}})),
    );
    api.create(&object("APIService", "v1beta1.metrics.k8s.io").with(json!({"spec": {
        "group": "metrics.k8s.io",
        "version": "v1beta1",
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
        "insecureSkipTLSVerify": true,
        "service": {"namespace": "default", "name": "metrics", "port": port},
    }})));
    eventually("the metrics API", || {
        api.http.answers(&format!("/apis/{GROUP}/namespaces/default/pods"))
    });
    scrape
}

/// `millicores` is the runtime's mean over the window.
pub fn pod_metrics(pod: &Value, millicores: f64) -> Value {
    json!({
        "metadata": {"name": pod.name(), "namespace": pod.namespace(), "labels": pod["metadata"]["labels"]},
        "timestamp": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
        "window": format!("{WINDOW_SECONDS}s"),
        "containers": [{"name": "worker", "usage": {"cpu": format!("{millicores:.0}m"), "memory": "1Mi"}}],
    })
}

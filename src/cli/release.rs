//! What a cluster-scoped object of the chart says of its release's Deployment.
//!
//! A tenant can copy the Deployment, but can create none of these.

use serde_json::Value;

use super::installed::Installed;
use autofission_core::model::Key;

pub struct ReleaseKind {
    pub group: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

const BINDING: &str = "ClusterRoleBinding";
const WEBHOOK: &str = "ValidatingWebhookConfiguration";
const CLASS: &str = "PriorityClass";

/// A release can go without any of them, and a user's role or a dump can leave any out.
pub const RELEASE_KINDS: [ReleaseKind; 3] = [
    ReleaseKind {
        group: "rbac.authorization.k8s.io",
        name: BINDING,
        plural: "clusterrolebindings",
    },
    ReleaseKind {
        group: "admissionregistration.k8s.io",
        name: WEBHOOK,
        plural: "validatingwebhookconfigurations",
    },
    ReleaseKind { group: "scheduling.k8s.io", name: CLASS, plural: "priorityclasses" },
];

pub enum Reference {
    Deployment(Key),
    HelmRelease(Key),
}

impl Reference {
    /// `None` if the object is of no release of Autofission.
    pub fn of(kind: &ReleaseKind, object: &Value) -> Option<Self> {
        if !is_of_the_chart(object) {
            return None;
        }
        let text = |path| object.pointer(path).and_then(Value::as_str);
        if kind.name == CLASS {
            let namespace = text("/metadata/annotations/meta.helm.sh~1release-namespace")?;
            let release = text("/metadata/annotations/meta.helm.sh~1release-name")?;
            return Some(Self::HelmRelease(Key::new(namespace, release)));
        }
        // The chart's own subject is the first. The Deployment has the same name as these two.
        let namespace = match kind.name {
            BINDING => text("/subjects/0/namespace")?,
            _ => text("/webhooks/0/clientConfig/service/namespace")?,
        };
        Some(Self::Deployment(Key::new(namespace, text("/metadata/name")?)))
    }

    pub fn namespace(&self) -> &str {
        match self {
            Self::Deployment(key) | Self::HelmRelease(key) => &key.namespace,
        }
    }

    pub fn points_to(&self, installed: &Installed) -> bool {
        match self {
            Self::Deployment(key) => *key == installed.key,
            Self::HelmRelease(key) => {
                key.namespace == installed.key.namespace && *key.name == installed.release
            }
        }
    }
}

/// `nameOverride` changes the first label, and only Helm's own output has the second.
fn is_of_the_chart(object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    let chart = labels["helm.sh/chart"].as_str().unwrap_or_default();
    let version = chart.strip_prefix("autofission-").unwrap_or_default();
    labels["app.kubernetes.io/name"] == "autofission"
        || version.starts_with(|first: char| first.is_ascii_digit())
}

//! Which objects of each kind are asked for.

use std::fmt::Write;

use autofission_core::{
    fission::{EXECUTOR, PATCH_CONFIG_MAP},
    ledger::Kind,
    model::Key,
};

#[derive(Debug, Clone)]
pub struct Query {
    pub kind: Kind,
    /// A path with the start of a query string.
    base: String,
}

impl Query {
    /// All that the ledger needs.
    pub fn all(fission_namespace: &str) -> Vec<Self> {
        let named = |kind, name| Self::named(kind, &Key::new(fission_namespace, name));
        let query = |kind: &Kind| match kind {
            Kind::Executor => named(*kind, EXECUTOR),
            Kind::ConfigMap => named(*kind, PATCH_CONFIG_MAP),
            Kind::Pod => Self::new(*kind, "")
                .with("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed"),
            Kind::Deployment | Kind::Hpa => {
                Self::new(*kind, "").with("labelSelector", "functionUid")
            }
            _ => Self::new(*kind, ""),
        };
        Kind::ALL.iter().map(query).collect()
    }

    /// One object by a list, which a role without `get` allows.
    pub fn named(kind: Kind, key: &Key) -> Self {
        Self::new(kind, &key.namespace)
            .with("fieldSelector", &format!("metadata.name={}", key.name))
    }

    pub fn with(&self, parameter: &str, value: &str) -> Self {
        Self { kind: self.kind, base: format!("{}&{parameter}={}", self.base, escape(value)) }
    }

    pub fn url(&self) -> &str {
        &self.base
    }

    fn new(kind: Kind, namespace: &str) -> Self {
        Self { kind, base: collection(kind, namespace) + "?pretty=false" }
    }
}

pub fn path_of(kind: Kind, key: &Key) -> String {
    format!("{}/{}", collection(kind, &key.namespace), escape(&key.name))
}

fn collection(kind: Kind, namespace: &str) -> String {
    let (version, plural) = (kind.api_version(), kind.plural());
    let root = if version.contains('/') { "apis" } else { "api" };
    match namespace {
        "" => format!("/{root}/{version}/{plural}"),
        _ => format!("/{root}/{version}/namespaces/{}/{plural}", escape(namespace)),
    }
}

/// Names come from reviews too, so none may add to a URL's structure.
fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}

//! Which objects of each kind are asked for.

use std::time::Duration;

use autofission_core::{
    admission::FIELD_MANAGER,
    fission::{EXECUTOR, PATCH_CONFIG_MAP},
    ledger::Kind,
    model::Key,
};
use kube::core::{
    ApiResource, DynamicObject, Request, Resource,
    params::{ListParams, Patch, PatchParams, WatchParams},
};
use serde_json::Value;

use super::encoding::Encoding;

/// A page in protobuf is decoded as it arrives.
const PROTOBUF_PAGE_SIZE: u32 = 5000;
/// A page in JSON is held whole, and a tenant's object may have 1.5 MB.
const JSON_PAGE_SIZE: u32 = 50;

/// A list for one name reads one key of etcd, and tells its revision whether or not the key exists.
const UNUSED_NAME: &str = "autofission-resource-version";

/// What the methods of [`Request`] return.
pub type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

#[derive(Debug, Clone)]
pub struct Query {
    pub kind: Kind,
    collection: Request,
    field_selector: Option<String>,
    label_selector: Option<String>,
    /// Whether the API server may answer from its cache, however old.
    cached: bool,
}

impl Query {
    /// All that the ledger needs.
    pub fn all(fission_namespace: &str) -> Vec<Self> {
        Kind::ALL.iter().map(|kind| Self::for_ledger(*kind, fission_namespace)).collect()
    }

    /// One object by a list, which a role without `get` allows.
    pub fn named(kind: Kind, key: &Key) -> Self {
        Self::new(kind, &key.namespace).fields(&format!("metadata.name={}", key.name))
    }

    pub fn pods_on(node: &str) -> Self {
        Self::new(Kind::Pod, "").fields(&format!("spec.nodeName={node}"))
    }

    /// A list that is made only for its `resourceVersion`.
    pub(super) fn version_of(kind: Kind) -> Self {
        let namespace = if kind.is_namespaced() { "default" } else { "" };
        Self::named(kind, &Key::new(namespace, UNUSED_NAME))
    }

    /// The same for this query's kind, within what its role allows.
    pub(super) fn version_only(&self) -> Self {
        match self.kind {
            Kind::Executor | Kind::ConfigMap => self.clone(),
            kind => Self::version_of(kind),
        }
    }

    pub(super) fn cached(self) -> Self {
        Self { cached: true, ..self }
    }

    /// The first page has no token.
    pub(super) fn list_request(&self, continue_token: Option<&str>) -> BuiltRequest {
        let page_size = self.kind.schema().map_or(JSON_PAGE_SIZE, |_| PROTOBUF_PAGE_SIZE);
        let request = self.collection.list(&ListParams {
            field_selector: self.field_selector.clone(),
            label_selector: self.label_selector.clone(),
            limit: (!self.cached).then_some(page_size),
            resource_version: self.cached.then(|| "0".to_owned()),
            continue_token: continue_token.map(str::to_owned),
            ..ListParams::default()
        });
        self.with_accept(request)
    }

    pub(super) fn watch_request(&self, resource_version: &str, timeout: Duration) -> BuiltRequest {
        let params = WatchParams {
            field_selector: self.field_selector.clone(),
            label_selector: self.label_selector.clone(),
            timeout: timeout.as_secs().try_into().ok(),
            bookmarks: true,
            ..WatchParams::default()
        };
        self.with_accept(self.collection.watch(&params, resource_version))
    }

    pub fn for_ledger(kind: Kind, fission_namespace: &str) -> Self {
        match kind {
            Kind::Executor => Self::named(kind, &Key::new(fission_namespace, EXECUTOR)),
            Kind::ConfigMap => Self::named(kind, &Key::new(fission_namespace, PATCH_CONFIG_MAP)),
            Kind::Pod => Self::new(kind, "").fields("status.phase!=Succeeded,status.phase!=Failed"),
            Kind::Service => Self::new(kind, "").labels("functionUid"),
            Kind::ReplicaSet => Self::new(kind, "").labels("!pod-template-hash"),
            _ => Self::new(kind, ""),
        }
    }

    fn with_accept(&self, request: BuiltRequest) -> BuiltRequest {
        let mut request = request?;
        request.headers_mut().insert(http::header::ACCEPT, Encoding::accepted_for(self.kind));
        Ok(request)
    }

    fn new(kind: Kind, namespace: &str) -> Self {
        let collection = collection(kind, namespace);
        Self { kind, collection, field_selector: None, label_selector: None, cached: false }
    }

    fn fields(self, selector: &str) -> Self {
        Self { field_selector: Some(selector.to_owned()), ..self }
    }

    fn labels(self, selector: &str) -> Self {
        Self { label_selector: Some(selector.to_owned()), ..self }
    }
}

/// Builds the requests for a kind's objects. An empty namespace stands for all.
pub fn collection(kind: Kind, namespace: &str) -> Request {
    let api_version = kind.api_version();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let resource = ApiResource {
        group: group.to_owned(),
        version: version.to_owned(),
        api_version: api_version.to_owned(),
        kind: kind.name().to_owned(),
        plural: kind.plural().to_owned(),
    };
    let namespace = if namespace.is_empty() { None } else { Some(namespace) };
    Request::new(DynamicObject::url_path(&resource, namespace))
}

pub fn merge_patch(kind: Kind, key: &Key, body: &Value) -> BuiltRequest {
    patch(kind, key, &Patch::Merge(body))
}

pub fn patch(kind: Kind, key: &Key, patch: &Patch<&Value>) -> BuiltRequest {
    let options =
        PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
    collection(kind, &key.namespace).patch(&key.name, &options, patch)
}

#[cfg(test)]
mod tests {
    use kube::core::params::GetParams;

    use super::*;

    /// Names come from reviews too.
    #[test]
    fn no_name_adds_to_the_structure_of_a_url() {
        let environments = collection(Kind::Environment, "a/b?c");
        let request = environments.get("d?e#f", &GetParams::default()).unwrap();
        assert_eq!(
            request.uri(),
            "/apis/fission.io/v1/namespaces/a%2Fb%3Fc/environments/d%3Fe%23f"
        );
        assert!(environments.get("..", &GetParams::default()).is_err());
    }
}

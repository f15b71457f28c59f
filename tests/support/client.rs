//! A Kubernetes client over plain JSON.
//!
//! An object is also its own address: `get`, `patch` and `delete` read only its kind, namespace
//! and name. The `try_` methods return the reply, with its status and warnings; the others
//! insist on success.

use serde_json::{Value, json};

use super::http::{Http, Reply};
use super::kinds::Kind;
use super::objects::Object;

#[derive(Clone)]
pub struct Client {
    pub http: Http,
}

impl Client {
    pub fn collection_of(object: &Value) -> String {
        Kind::named(object.text("/kind")).collection(Some(object.namespace()))
    }

    pub fn path_of(object: &Value) -> String {
        format!("{}/{}", Self::collection_of(object), object.name())
    }

    /// Any request; PATCH is a merge patch, and a null body is none.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: &Value) -> Reply {
        let content_type =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { String::new() } else { body.to_string() };
        match self.http.send(method, path, content_type, body.as_bytes()) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    pub fn try_create(&self, object: &Value) -> Reply {
        self.request("POST", &Self::collection_of(object), object)
    }

    /// A creation that passes through admission and stores nothing.
    pub fn dry_run(&self, object: &Value) -> Reply {
        self.request("POST", &(Self::collection_of(object) + "?dryRun=All"), object)
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.try_create(object).ok()
    }

    /// Creates each object in turn, with its status, which the API server drops on creation.
    #[track_caller]
    pub fn load(&self, objects: &[Value]) -> Vec<Value> {
        let mut stored = Vec::new();
        for object in objects {
            let created = self.create(object);
            stored.push(match object.get("status") {
                Some(status) if object["kind"] != "Node" => self.set_status(&created, status),
                _ => created,
            });
        }
        stored
    }

    /// Creates many objects, several at a time and in no order.
    pub fn load_concurrently(&self, objects: &[Value]) {
        std::thread::scope(|scope| {
            for part in objects.chunks(objects.len().div_ceil(8).max(1)) {
                scope.spawn(|| self.load(part));
            }
        });
    }

    pub fn try_get(&self, object: &Value) -> Reply {
        self.request("GET", &Self::path_of(object), &Value::Null)
    }

    #[track_caller]
    pub fn get(&self, object: &Value) -> Value {
        self.try_get(object).ok()
    }

    pub fn exists(&self, object: &Value) -> bool {
        self.try_get(object).status != 404
    }

    /// Every object of a kind, in all namespaces.
    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.list_where(kind, "")
    }

    /// With a query such as `labelSelector=app%3Dweb`. A kind that is not served has no objects.
    #[track_caller]
    pub fn list_where(&self, kind: &str, query: &str) -> Vec<Value> {
        let kind = Kind::named(kind);
        let reply =
            self.request("GET", &format!("{}?{query}", kind.collection(None)), &Value::Null);
        if reply.status == 404 {
            return Vec::new();
        }
        let Value::Array(items) = reply.ok()["items"].take() else {
            return Vec::new();
        };
        let identity = json!({"apiVersion": kind.api_version, "kind": kind.name});
        items.into_iter().map(|item| item.with(identity.clone())).collect()
    }

    pub fn try_patch(&self, object: &Value, patch: &Value) -> Reply {
        self.request("PATCH", &Self::path_of(object), patch)
    }

    #[track_caller]
    pub fn patch(&self, object: &Value, patch: &Value) -> Value {
        self.try_patch(object, patch).ok()
    }

    pub fn try_replace(&self, object: &Value) -> Reply {
        self.request("PUT", &Self::path_of(object), object)
    }

    /// Reads, edits and replaces an object as the `fission` CLI does, but retries a conflict.
    pub fn try_update(&self, object: &Value, edit: impl Fn(Value) -> Value) -> Reply {
        super::wait::eventually_some("an update without a conflict", || {
            let reply = self.try_replace(&edit(self.get(object)));
            if reply.status == 409 { None } else { Some(reply) }
        })
    }

    /// Merges into the status, as the kubelet or a controller would.
    #[track_caller]
    pub fn set_status(&self, object: &Value, status: &Value) -> Value {
        self.request("PATCH", &(Self::path_of(object) + "/status"), &json!({"status": status})).ok()
    }

    /// Deletes without a grace period, since no kubelet would end one. Absence is success.
    #[track_caller]
    pub fn delete(&self, object: &Value) {
        let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        let reply = self.request("DELETE", &Self::path_of(object), &options);
        if reply.status != 404 {
            reply.ok();
        }
    }

    /// A Function's stored `MaxScale`.
    #[track_caller]
    pub fn max_scale(&self, function: &Value) -> i64 {
        self.get(function).max_scale()
    }

    /// The Events about an object that have the given reason.
    pub fn events(&self, object: &Value, reason: &str) -> Vec<Value> {
        let mut events = self.list("Event");
        events.retain(|event| {
            event["reason"] == reason
                && event["regarding"]["name"] == object.name()
                && event["regarding"]["namespace"] == object.namespace()
        });
        events
    }
}

//! Objects as the API server would give them, and many Pods from one.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value, json};

use test_support::Object;

pub const NUMBER: &str = "@number";
pub const NODE: &str = "@node";
const UID: &str = "@uid";

/// A Pod's JSON, with marks for its number and its node.
pub struct Mould(String);

impl Mould {
    pub fn new(pod: &Value) -> Self {
        Self(pod.to_string())
    }

    pub fn cast(&self, number: usize, node: &str) -> String {
        let pod = self.0.replace(NUMBER, &number.to_string()).replace(NODE, node);
        pod.replace(UID, &uid((number, node, self.0.len())))
    }
}

pub fn uid(seed: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    let digits = format!("{:016x}", hasher.finish());
    format!("{}-{}-4000-8000-{}", &digits[..8], &digits[8..12], &digits[4..])
}

/// Adds the metadata of a stored object.
pub fn stored(object: Value) -> Value {
    let manager = |name: &str, part: Value| {
        json!({
            "manager": name,
            "operation": "Update",
            "apiVersion": object["apiVersion"],
            "time": "2026-01-05T09:30:00Z",
            "fieldsType": "FieldsV1",
            "fieldsV1": fields(&part),
        })
    };
    let own = json!({"metadata": object["metadata"], "spec": object["spec"]});
    let status = object.get("status").map(|status| manager("kubelet", json!({"status": status})));
    let managers: Vec<_> = [manager("controller", own)].into_iter().chain(status).collect();
    let uid = if object["kind"] == "Pod" { UID.to_owned() } else { uid(object.name()) };
    object.with(json!({"metadata": {
        "uid": uid,
        "resourceVersion": "48151623",
        "generation": 1,
        "creationTimestamp": "2026-01-05T09:30:00Z",
        "managedFields": managers,
    }}))
}

/// The `fieldsV1` that owns all of a value.
fn fields(value: &Value) -> Value {
    let keyed = |item: &Value| {
        let key = ["name", "type"].into_iter().find(|key| item.get(key).is_some())?;
        // The lists of the status that have names are owned whole.
        item.get("ready")
            .is_none()
            .then(|| (format!("k:{}", json!({key: item[key]})), fields(item)))
    };
    let mut owned: Map<_, _> = match value {
        Value::Object(members) => {
            members.iter().map(|(key, value)| (format!("f:{key}"), fields(value))).collect()
        }
        Value::Array(items) => items.iter().filter_map(keyed).collect(),
        _ => Map::new(),
    };
    if !owned.is_empty() {
        owned.insert(".".to_owned(), json!({}));
    }
    owned.into()
}

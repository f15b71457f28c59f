//! The AdmissionReview, as the API server sends and expects it.

use std::{collections::BTreeMap, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use json_patch::{AddOperation, PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::review::{Answer, Review};
use crate::{
    admission::FIELD_MANAGER,
    fission::Function,
    model::{Name, decode},
};

const DEEPEST: usize = 128;
/// Decoded, a tiny label takes twenty times its size. A real Function has a few hundred values.
const MOST_VALUES: usize = 50_000;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    pub uid: String,
    operation: Option<String>,
    namespace: Option<Name>,
    sub_resource: Option<String>,
    user_info: Option<User>,
    options: Option<Options>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct User {
    username: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    field_manager: Option<String>,
}

impl<'a> Request<'a> {
    /// The error is for a body that has no uid to answer with.
    pub fn parse(body: &'a [u8]) -> Result<Self, String> {
        match serde_json::from_slice::<Envelope>(body) {
            Ok(Envelope { request }) if (1..=256).contains(&request.uid.len()) => Ok(request),
            Ok(_) => Err("request.uid must have 1 to 256 bytes".to_owned()),
            Err(error) => {
                Err(plain(&format!("the body is no admission.k8s.io/v1 AdmissionReview: {error}")))
            }
        }
    }

    /// `None` is a request that no rule applies to. The error is the text of a denial.
    pub fn review(&self, own_username: Option<&str>) -> Result<Option<Review>, String> {
        let updating = match self.operation.as_deref() {
            _ if self.sub_resource.as_ref().is_some_and(|name| !name.is_empty()) => {
                return Ok(None);
            }
            Some("CREATE") => false,
            Some("UPDATE") => true,
            Some("DELETE" | "CONNECT") => return Ok(None),
            _ => return Err("the review has no known request.operation".to_owned()),
        };
        let user = self.user_info.as_ref().and_then(|user| user.username.as_deref());
        let manager = self.options.as_ref().and_then(|options| options.field_manager.as_deref());
        if updating && user.is_some() && user == own_username && manager == Some(FIELD_MANAGER) {
            return Ok(None);
        }
        let mut new = self.function(self.object, "object")?;
        let old = updating.then(|| self.function(self.old_object, "oldObject")).transpose()?;
        // `spec apply` sends no uid, and one that is sent with a create is replaced.
        new.uid = old.as_ref().map(|old| old.uid.clone()).unwrap_or_default();
        let mut changed = Vec::new();
        if updating {
            let (before, after) = (spec_of(self.old_object), spec_of(self.object));
            let differs = |field: &&&str| before.get(**field) != after.get(**field);
            changed.extend(before.keys().chain(after.keys()).filter(differs).copied());
        }
        Ok(Some(Review {
            new: Arc::new(new),
            old: old.map(Arc::new),
            code_changed: changed.iter().any(|field| {
                matches!(*field, "package" | "environment" | "secrets" | "configmaps")
            }),
            // The parts of the strategy that matter are compared as values.
            spec_changed: changed.iter().any(|field| *field != "InvokeStrategy"),
        }))
    }

    fn function(&self, raw: Option<&RawValue>, field: &str) -> Result<Function, String> {
        let json = raw.map(|raw| raw.get().as_bytes()).filter(|json| json.starts_with(b"{"));
        let json = json.ok_or_else(|| format!("the review has no Function in request.{field}"))?;
        // Counting brackets is far quicker, and clears nearly every Function.
        let small =
            json.len() <= MOST_VALUES && memchr::memchr2_iter(b'{', b'[', json).count() <= DEEPEST;
        let (depth, values) = if small { (0, 0) } else { measure(json) };
        if depth > DEEPEST {
            return Err(format!("the Function is nested more than {DEEPEST} levels deep"));
        }
        if values > MOST_VALUES {
            return Err(format!("the Function has more than {MOST_VALUES} values: remove some"));
        }
        let mut function: Function = decode(json)
            .map_err(|error| format!("{} cannot be read: {}", error.path, error.cause))?;
        if function.key.namespace.is_empty() {
            function.key.namespace = self.namespace.clone().unwrap_or_default();
        }
        Ok(function)
    }
}

/// The spec's fields as text. The API server writes equal values alike.
fn spec_of(object: Option<&RawValue>) -> BTreeMap<&str, &str> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        spec: BTreeMap<&'a str, &'a RawValue>,
    }
    let outline = object.and_then(|raw| serde_json::from_str::<Outline>(raw.get()).ok());
    let fields = outline.into_iter().flat_map(|outline| outline.spec).map(|(k, v)| (k, v.get()));
    fields.filter(|(_, value)| !matches!(*value, "null" | "[]" | "{}")).collect()
}

/// How deep it is nested, and about how many values it has.
fn measure(json: &[u8]) -> (usize, usize) {
    let mut values = 0;
    let (mut depth, mut deepest, mut quoted, mut bytes) = (0_usize, 0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            b'\\' => drop(bytes.next()),
            b'{' | b'[' if !quoted => {
                (depth, values) = (depth + 1, values + 1);
                deepest = deepest.max(depth);
            }
            b',' if !quoted => values += 1,
            b'}' | b']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    (deepest, values)
}

/// `submitted` is the Function that the answer's changes apply to.
pub fn response(uid: &str, answer: &Answer, submitted: Option<&Function>) -> Value {
    let mut response = json!({"uid": uid, "allowed": answer.denial.is_none()});
    if let Some(message) = &answer.denial {
        response["status"] =
            json!({"code": 400, "reason": "BadRequest", "message": plain(message)});
    }
    if !answer.warnings.is_empty() {
        response["warnings"] = answer.warnings.iter().map(|warning| plain(warning)).collect();
    }
    if let Some(function) = submitted.filter(|_| answer.changes()) {
        let operations = json!(patch(answer, function)).to_string();
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD.encode(operations).into();
    }
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

/// A patch that fails to apply fails the user's write, so this one never assumes a value is there.
fn patch(answer: &Answer, function: &Function) -> Vec<PatchOperation> {
    let add = |path: &[&str], value: Value| {
        PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.to_vec()), value })
    };
    let mut operations = Vec::new();
    if let Some(value) = answer.max_scale {
        operations
            .push(add(&["spec", "InvokeStrategy", "ExecutionStrategy", "MaxScale"], value.into()));
    }
    if !function.annotated && !answer.annotations.is_empty() {
        operations.push(add(&["metadata", "annotations"], json!({})));
    }
    for (key, value) in &answer.annotations {
        let path = ["metadata", "annotations", key];
        operations.push(match value {
            Some(value) => add(&path, value.as_str().into()),
            None => PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens(path) }),
        });
    }
    operations
}

/// The `fission` CLI escapes double quotes and newlines.
fn plain(message: &str) -> String {
    let mended = |c: char| match c {
        '"' => '\'',
        _ if c.is_control() => ' ',
        _ => c,
    };
    message.chars().take(2048).map(mended).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const RECORDED: &[u8] =
        include_bytes!("../../../../tests/fixtures/reviews/14-spec-apply-again.json");

    #[test]
    fn brackets_in_strings_are_no_depth() {
        assert_eq!(measure(br#"{"a":["[[,\"[[\\",{}]}"#), (3, 4));
    }

    proptest! {
        #[test]
        fn a_damaged_review_is_an_error_or_a_review(at in 0..RECORDED.len(), text in r#"[\]\[{}",:0-9a-z\\]{0,4}"#, cut in 0..40_usize) {
            let body = [&RECORDED[..at], text.as_bytes(), &RECORDED[(at + cut).min(RECORDED.len())..]].concat();
            let error = Request::parse(&body).and_then(|request| request.review(None)).err();
            prop_assert!(error.is_none_or(|message| !plain(&message).contains(['"', '\n'])));
        }
    }
}

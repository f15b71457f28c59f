//! What a request does to a Function.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    admission::wire::{Operation, Request, check_size, decode_object},
    fission::{Function, annotation},
};

/// The fields of the spec whose change makes Fission rebuild the Pod template.
const CODE_FIELDS: [&str; 4] = ["package", "environment", "secrets", "configmaps"];

pub struct FunctionReview {
    pub new: Arc<Function>,
    /// `None` on a create.
    pub old: Option<Arc<Function>>,
    /// Whether Fission would rebuild the Pod template.
    pub code_changed: bool,
    /// Apart from `InvokeStrategy`, whose parts that matter are compared as values.
    pub spec_changed: bool,
}

impl FunctionReview {
    /// `None` is a request that no rule applies to. The error is the text of a denial.
    pub fn of(request: &Request, own_username: Option<&str>) -> Result<Option<Self>, String> {
        let Some(operation) = request.operation()? else { return Ok(None) };
        if operation == Operation::Update && request.is_own_write(own_username) {
            return Ok(None);
        }
        // Denying these would keep a stored Function from opting out, and even from being deleted.
        if operation == Operation::Update && is_too_large(request.old_object) {
            return Ok(None);
        }
        let mut new = decode_function(request, request.object, "object")?;
        let mut old = None;
        let mut changed = Vec::new();
        if operation == Operation::Update {
            old = Some(decode_function(request, request.old_object, "oldObject")?);
            changed = changed_spec_fields(request);
        }
        // `spec apply` sends no uid, and one that is sent with a create is replaced.
        new.uid = old.as_ref().map(|old| old.uid.clone()).unwrap_or_default();
        Ok(Some(Self {
            new: Arc::new(new),
            old: old.map(Arc::new),
            code_changed: changed.iter().any(|field| CODE_FIELDS.contains(field)),
            spec_changed: changed.iter().any(|field| *field != "InvokeStrategy"),
        }))
    }

    /// False for Fission's finalizer, and for a manifest that is applied again.
    pub fn is_by_user(&self) -> bool {
        let Some(old) = &self.old else { return true };
        let new = &self.new;
        self.spec_changed
            || !new.same_inputs(old)
            || new.labels != old.labels
            || !users_annotations(new).eq(users_annotations(old))
            || new.hash_of_dropped_annotations != old.hash_of_dropped_annotations
            || (new.max_scale.is_some() && new.max_scale != old.max_scale)
    }

    /// On a create the API server drops a deletion timestamp, so only an update can be terminating.
    pub(super) fn is_terminating(&self) -> bool {
        self.old.as_ref().is_some_and(|old| old.terminating || self.new.terminating)
    }
}

fn is_too_large(object: Option<&RawValue>) -> bool {
    object.is_some_and(|object| check_size(object.get().as_bytes(), "Function").is_err())
}

fn users_annotations(function: &Function) -> impl Iterator<Item = (&String, &String)> {
    function.annotations.iter().filter(|(key, _)| !annotation::WRITTEN.contains(&key.as_str()))
}

fn decode_function(
    request: &Request,
    object: Option<&RawValue>,
    field: &str,
) -> Result<Function, String> {
    let mut function: Function = decode_object(object, "Function", field)?;
    if function.key.namespace.is_empty() {
        function.key.namespace = request.namespace.clone().unwrap_or_default();
    }
    Ok(function)
}

fn changed_spec_fields<'a>(request: &Request<'a>) -> Vec<&'a str> {
    let old = spec_fields(request.old_object);
    let new = spec_fields(request.object);
    let fields = old.keys().chain(new.keys()).copied();
    fields.filter(|field| old.get(field) != new.get(field)).collect()
}

/// The spec's fields that are not empty, as text. The API server writes equal values alike.
fn spec_fields(object: Option<&RawValue>) -> BTreeMap<&str, &str> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        spec: BTreeMap<&'a str, &'a RawValue>,
    }
    let json = object.map_or("", RawValue::get);
    let Ok(outline) = serde_json::from_str::<Outline>(json) else { return BTreeMap::new() };
    let fields = outline.spec.into_iter().map(|(field, value)| (field, value.get()));
    fields.filter(|(_, value)| !matches!(*value, "null" | "[]" | "{}")).collect()
}

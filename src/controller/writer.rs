//! The patch of one Function.

use std::{collections::BTreeMap, sync::Arc};

use autofission_core::admission::FIELD_MANAGER;
use kube::core::params::{self, PatchParams};
use serde_json::{Value, json};

use super::events::{Events, FunctionEvent};
use crate::{
    client::{Api, ApiError, Query, collection, list},
    telemetry::Metrics,
};
use autofission_core::{
    capacity::{Plan, Sizing},
    fission::{Function, OptIn, annotation},
    ledger::{Kind, Object},
    model::Key,
};

pub const MAX_CONCURRENT_PATCHES: usize = 4;
/// Against a user who writes in a loop. Each try takes a few milliseconds.
const MAX_ATTEMPTS: usize = 8;

pub struct Patch {
    base: Arc<Function>,
    /// `None` leaves it to the user.
    max_scale: Option<u32>,
    annotations: BTreeMap<&'static str, String>,
}

pub enum PatchResult {
    Written {
        reply: Arc<Function>,
        /// The versions that are known to be older than the reply.
        replaced: Vec<String>,
        /// To announce, if `MaxScale` changed.
        event: Option<FunctionEvent>,
    },
    /// Deleted or opted out meanwhile.
    Gone,
    /// Changed meanwhile, so that the verdict no longer applies.
    Conflict,
    Failed(String),
}

impl Patch {
    /// `None` if nothing differs.
    pub fn new(stored: &Arc<Function>, plan: &Plan, sizing: &Sizing) -> Option<Self> {
        let patch = Self::of(stored, plan, sizing);
        (!patch.is_applied_in(stored)).then_some(patch)
    }

    /// The first under a hard gate after a soft one. The stored value was the user's, even where it
    /// equals the advice.
    pub fn after_soft_gate(stored: &Arc<Function>, plan: &Plan, sizing: &Sizing) -> Option<Self> {
        let mut patch = Self::of(stored, plan, sizing);
        patch.annotations.insert(annotation::PREVIOUS, stored.max_scale?.to_string());
        Some(patch)
    }

    fn of(stored: &Arc<Function>, plan: &Plan, sizing: &Sizing) -> Self {
        Self {
            base: stored.clone(),
            max_scale: (!plan.policy.soft).then_some(sizing.ceiling),
            annotations: sizing.annotations().into(),
        }
    }

    pub fn key(&self) -> &Key {
        &self.base.key
    }

    /// Cuts only as far as this, for now.
    pub fn stop_at(&mut self, level: u32) {
        self.max_scale = Some(level);
        self.annotations.insert(annotation::CALCULATED, level.to_string());
    }

    fn is_applied_in(&self, function: &Function) -> bool {
        self.max_scale.is_none_or(|value| function.max_scale == Some(value))
            && self.annotations.iter().all(|(key, value)| function.annotation(key) == Some(value))
    }

    /// The version makes it fail rather than undo or precede another's write.
    pub fn body(&self) -> Value {
        let base = &self.base;
        let mut metadata =
            json!({"resourceVersion": base.resource_version, "annotations": self.annotations});
        let Some(value) = self.max_scale else { return json!({"metadata": metadata}) };
        if let (None, Some(users)) = (base.annotation(annotation::PREVIOUS), base.users_max_scale())
        {
            metadata["annotations"][annotation::PREVIOUS] = users.to_string().into();
        }
        json!({"metadata": metadata, "spec": {"InvokeStrategy": {"ExecutionStrategy": {"MaxScale": value}}}})
    }

    fn changes_scale(&self) -> bool {
        self.max_scale.is_some() && self.max_scale != self.base.max_scale
    }

    /// What it does, to follow "set" or "would set".
    fn describe(&self) -> String {
        let of = |key| self.annotations.get(key).map_or("", String::as_str);
        let ceiling = of(annotation::CALCULATED);
        let limit = of(annotation::LIMITED_BY);
        match self.base.max_scale {
            _ if !self.changes_scale() => {
                format!("the annotations to a ceiling of {ceiling}, limited by {limit}")
            }
            Some(stored) => format!("MaxScale from {stored} to {ceiling}, limited by {limit}"),
            None => format!("MaxScale to {ceiling}, limited by {limit}"),
        }
    }
}

pub struct Writer {
    api: Api,
    opt_in: OptIn,
    metrics: Metrics,
    /// `None` in a dry run.
    events: Option<Events>,
}

impl Writer {
    pub fn new(api: Api, opt_in: OptIn, metrics: Metrics, dry_run: bool) -> Self {
        Self { events: (!dry_run).then(|| Events::new(api.clone())), api, opt_in, metrics }
    }

    pub async fn publish(&self, event: FunctionEvent) {
        if let Some(events) = &self.events {
            events.publish(&event).await;
        }
    }

    pub async fn write(&self, mut patch: Patch, permitted: impl Fn() -> bool) -> PatchResult {
        let key = patch.key().clone();
        if self.events.is_none() {
            tracing::info!(function = %key, "would set {}", patch.describe());
            return dry_run(patch);
        }
        let functions = collection(Kind::Function, &key.namespace);
        let options =
            PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        let mut replaced = Vec::new();
        for _ in (0..MAX_ATTEMPTS).take_while(|_| permitted()) {
            replaced.push(patch.base.resource_version.clone());
            let request = functions.patch(&key.name, &options, &params::Patch::Merge(patch.body()));
            let error = match self.api.execute(request).await {
                Ok(reply) => return self.check_reply(&patch, reply, replaced),
                Err(error) => error,
            };
            match error.code() {
                Some(404) => return PatchResult::Gone,
                Some(409) => self.metrics.record_write("conflict"),
                _ => return self.fail(self.api.failure("patch", "functions", error).to_string()),
            }
            match self.reread(&patch.base).await {
                Ok(None) => return PatchResult::Gone,
                Ok(Some(now))
                    if !now.same_inputs(&patch.base) || now.labels != patch.base.labels =>
                {
                    break;
                }
                Ok(Some(reply)) if patch.is_applied_in(&reply) => {
                    return PatchResult::Written { reply, replaced, event: None };
                }
                Ok(Some(now)) => patch.base = now,
                Err(error) => {
                    return self.fail(self.api.failure("list", "functions", error).to_string());
                }
            }
        }
        PatchResult::Conflict
    }

    fn check_reply(
        &self,
        patch: &Patch,
        reply: Arc<Function>,
        replaced: Vec<String>,
    ) -> PatchResult {
        if !patch.is_applied_in(&reply) {
            return self.fail(
                "an admission webhook changed the patch. If it is Autofission's, write with the \
                 credentials that it runs with"
                    .to_owned(),
            );
        }
        self.metrics.record_write("written");
        let description = patch.describe();
        tracing::info!(function = %patch.key(), "set {description}");
        let event = patch
            .changes_scale()
            .then(|| FunctionEvent::changed(&reply, format!("Set {description}")));
        PatchResult::Written { reply, replaced, event }
    }

    fn fail(&self, cause: String) -> PatchResult {
        self.metrics.record_write("failed");
        PatchResult::Failed(cause)
    }

    /// The Function as it is now, if it is still the same one and still managed.
    async fn reread(&self, base: &Function) -> Result<Option<Arc<Function>>, ApiError> {
        let (mut objects, _) = list(&self.api, &Query::named(Kind::Function, &base.key)).await?;
        let Some(Object::Function(now)) = objects.pop() else { return Ok(None) };
        Ok((now.uid == base.uid && !now.terminating && self.opt_in.includes(&now)).then_some(now))
    }
}

/// A dry run goes on as if it had written, so that it logs what a real one would, and as often.
fn dry_run(patch: Patch) -> PatchResult {
    let mut reply = Function::clone(&patch.base);
    reply.max_scale = patch.max_scale.or(reply.max_scale);
    reply
        .annotations
        .extend(patch.annotations.into_iter().map(|(key, value)| (key.to_owned(), value)));
    PatchResult::Written {
        replaced: vec![reply.resource_version.clone()],
        reply: Arc::new(reply),
        event: None,
    }
}

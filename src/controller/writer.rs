//! The patch of one Function.

use std::{collections::BTreeMap, sync::Arc};

use autofission_core::admission::FIELD_MANAGER;
use http::Method;
use serde_json::{Value, json};

use super::events::{Events, FunctionEvent};
use crate::{
    client::{Api, ApiError, Query, list, path_of},
    telemetry::Metrics,
};
use autofission_core::{
    capacity::{Plan, Sizing},
    fission::{Function, OptIn, annotation},
    ledger::{Kind, Object},
    model::Key,
};

/// Against a user who writes in a loop. Each try takes a few milliseconds.
const TRIES: usize = 8;

pub struct Write {
    base: Arc<Function>,
    /// `None` leaves it to the user.
    max_scale: Option<u32>,
    annotations: BTreeMap<&'static str, String>,
}

pub enum Outcome {
    Written {
        reply: Arc<Function>,
        /// The versions that are known to be older than the reply.
        replaced: Vec<String>,
        /// To announce, if `MaxScale` changed.
        notice: Option<FunctionEvent>,
    },
    /// Deleted or opted out meanwhile.
    Gone,
    /// Changed meanwhile, so that the verdict no longer applies.
    Overtaken,
    Failed(String),
}

impl Write {
    /// `None` if nothing differs.
    pub fn new(stored: &Arc<Function>, plan: &Plan, sizing: &Sizing) -> Option<Self> {
        let write = Self::of(stored, plan, sizing);
        (!write.holds_in(stored)).then_some(write)
    }

    /// The first under a hard gate after a soft one. The stored value was the user's, even where it
    /// equals the advice.
    pub fn after_soft_gate(stored: &Arc<Function>, plan: &Plan, sizing: &Sizing) -> Option<Self> {
        let mut write = Self::of(stored, plan, sizing);
        write.annotations.insert(annotation::PREVIOUS, stored.max_scale?.to_string());
        Some(write)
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

    fn holds_in(&self, function: &Function) -> bool {
        self.max_scale.is_none_or(|value| function.max_scale == Some(value))
            && self.annotations.iter().all(|(key, value)| function.annotation(key) == Some(value))
    }

    /// The version makes it fail rather than undo or precede another's write.
    fn patch(&self) -> Value {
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
        let (ceiling, limit) = (of(annotation::CALCULATED), of(annotation::LIMITED_BY));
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

    pub async fn announce(&self, notice: FunctionEvent) {
        if let Some(events) = &self.events {
            events.publish(&notice).await;
        }
    }

    pub async fn write(&self, mut write: Write, permitted: impl Fn() -> bool) -> Outcome {
        let key = write.key().clone();
        if self.events.is_none() {
            tracing::info!(function = %key, "would set {}", write.describe());
            return pretend(write);
        }
        let path = format!("{}?fieldManager={FIELD_MANAGER}", path_of(Kind::Function, &key));
        let mut replaced = Vec::new();
        for _ in (0..TRIES).take_while(|_| permitted()) {
            replaced.push(write.base.resource_version.clone());
            let error = match self.api.send(Method::PATCH, &path, &write.patch()).await {
                Ok(reply) => return self.conclude(&write, reply, replaced),
                Err(error) => error,
            };
            match error.code() {
                Some(404) => return Outcome::Gone,
                Some(409) => self.metrics.record_write("conflict"),
                _ => return self.fail(self.api.failure("patch", "functions", error).to_string()),
            }
            match self.reread(&write.base).await {
                Ok(None) => return Outcome::Gone,
                Ok(Some(now))
                    if !now.same_inputs(&write.base) || now.labels != write.base.labels =>
                {
                    break;
                }
                Ok(Some(reply)) if write.holds_in(&reply) => {
                    return Outcome::Written { reply, replaced, notice: None };
                }
                Ok(Some(now)) => write.base = now,
                Err(error) => {
                    return self.fail(self.api.failure("list", "functions", error).to_string());
                }
            }
        }
        Outcome::Overtaken
    }

    fn conclude(&self, write: &Write, reply: Arc<Function>, replaced: Vec<String>) -> Outcome {
        if !write.holds_in(&reply) {
            return self.fail(
                "an admission webhook changed the patch. If it is Autofission's, write with the \
                 credentials that it runs with"
                    .to_owned(),
            );
        }
        self.metrics.record_write("written");
        let description = write.describe();
        tracing::info!(function = %write.key(), "set {description}");
        let notice = write
            .changes_scale()
            .then(|| FunctionEvent::changed(&reply, format!("Set {description}")));
        Outcome::Written { reply, replaced, notice }
    }

    fn fail(&self, cause: String) -> Outcome {
        self.metrics.record_write("failed");
        Outcome::Failed(cause)
    }

    /// The Function as it is now, if it is still the same one and still managed.
    async fn reread(&self, base: &Function) -> Result<Option<Arc<Function>>, ApiError> {
        let (mut objects, _) = list(&self.api, &Query::named(Kind::Function, &base.key)).await?;
        let Some(Object::Function(now)) = objects.pop() else { return Ok(None) };
        Ok((now.uid == base.uid && !now.terminating && self.opt_in.includes(&now)).then_some(now))
    }
}

/// A dry run goes on as if it had written, so that it logs what a real one would, and as often.
fn pretend(write: Write) -> Outcome {
    let mut reply = Function::clone(&write.base);
    reply.max_scale = write.max_scale.or(reply.max_scale);
    reply
        .annotations
        .extend(write.annotations.into_iter().map(|(key, value)| (key.to_owned(), value)));
    Outcome::Written {
        replaced: vec![reply.resource_version.clone()],
        reply: Arc::new(reply),
        notice: None,
    }
}

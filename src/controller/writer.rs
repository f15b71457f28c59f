//! Sends patches and marks to the API server.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    confirmation::Unconfirmed,
    events::{Events, FunctionEvent},
    hpa_corrections::Correction,
    hpa_patch::{HpaPatch, Sent},
    patch::Patch,
};
use crate::{
    client::{Api, ApiError, Failure, Query, list, merge_patch},
    telemetry::{LogOnce, Metrics},
};
use autofission_core::{
    decide::Marks,
    fission::{Function, OptIn},
    ledger::{Kind, Object},
    model::{Hpa, Key},
};

/// In one namespace.
pub const MAX_CONCURRENT_PATCHES: usize = 4;
/// For each Function.
const MAX_CONCURRENT_MARKS: usize = 8;
/// Against a user who writes in a loop. Each try takes a few milliseconds.
const MAX_ATTEMPTS: usize = 8;

pub enum PatchResult {
    Written {
        reply: Arc<Function>,
        /// The versions that are known to be older than the reply.
        replaced: Vec<String>,
        /// To announce, if `MaxScale` changed.
        event: Option<FunctionEvent>,
    },
    HpaWritten {
        raised: bool,
        /// In a dry run, the HPA as it would be.
        assumed: Option<Arc<Hpa>>,
        event: Option<FunctionEvent>,
    },
    /// Deleted or opted out meanwhile.
    Gone,
    /// Changed meanwhile, so that the verdict no longer applies.
    Conflict,
    /// A cut below the running replicas was not sent.
    Unconfirmed(Unconfirmed),
    Failed {
        cause: String,
        requested_pause: Option<Duration>,
    },
}

pub struct Writer {
    api: Api,
    opt_in: OptIn,
    metrics: Metrics,
    /// `None` in a dry run.
    events: Option<Events>,
    mark_trouble: Mutex<LogOnce>,
}

impl Writer {
    pub fn new(api: Api, opt_in: OptIn, metrics: Metrics, dry_run: bool) -> Self {
        Self {
            events: (!dry_run).then(|| Events::new(api.clone())),
            api,
            opt_in,
            metrics,
            mark_trouble: Mutex::default(),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.events.is_none()
    }

    pub async fn publish(&self, event: FunctionEvent) {
        if let Some(events) = &self.events {
            events.publish(&event).await;
        }
    }

    /// A failure only warns: without the marks a cut may end other replicas, but without the cut
    /// its claim would never start.
    pub async fn mark(&self, marks: &Marks, permitted: impl Fn() -> bool) {
        let Marks { function, pods, cost } = marks;
        let description = format!("pod-deletion-cost {cost} on {} of its replicas", pods.len());
        if self.is_dry_run() {
            tracing::info!(%function, "would set {description}");
            return;
        }
        let body = marks.body();
        let each =
            stream::iter(pods).map(Ok).try_for_each_concurrent(MAX_CONCURRENT_MARKS, |pod| async {
                if permitted() { self.mark_pod(pod, &body).await } else { Ok(()) }
            });
        match each.await {
            Ok(()) => {
                self.mark_trouble.lock().clear();
                tracing::debug!(%function, "set {description}");
            }
            Err(error) => {
                if self.mark_trouble.lock().set(&format!("{:?}", error.code())) {
                    let failure = self.api.failure("patch", "pods", error);
                    tracing::warn!(
                        "{failure}. Cuts are still made, but the ReplicaSet chooses which replicas end"
                    );
                }
            }
        }
    }

    async fn mark_pod(&self, pod: &Key, body: &Value) -> Result<(), ApiError> {
        let send = || self.api.execute::<IgnoredAny>(merge_patch(Kind::Pod, pod, body));
        match self.api.retrying(send).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn write(&self, mut patch: Patch, permitted: impl Fn() -> bool) -> PatchResult {
        let key = patch.key().clone();
        if self.is_dry_run() {
            tracing::info!(function = %key, "would set {}", patch.describe(None));
            return dry_run(&patch);
        }
        if let Some(hpa_patch) = &patch.hpa {
            return self.write_hpa(&patch, hpa_patch, permitted).await;
        }
        let mut replaced = Vec::new();
        for _ in (0..MAX_ATTEMPTS).take_while(|_| permitted()) {
            replaced.push(patch.base.resource_version.clone());
            let request = merge_patch(Kind::Function, &key, &patch.body());
            let error = match self.api.execute(request).await {
                Ok(reply) => return self.check_reply(&patch, reply, replaced),
                Err(error) => error,
            };
            match error.code() {
                Some(404) => return PatchResult::Gone,
                Some(409) => self.metrics.record_write("conflict"),
                _ => return self.fail_request("patch", error),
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
                Err(error) => return self.fail_request("list", error),
            }
        }
        PatchResult::Conflict
    }

    async fn write_hpa(
        &self,
        patch: &Patch,
        hpa_patch: &HpaPatch,
        permitted: impl Fn() -> bool,
    ) -> PatchResult {
        let event = match hpa_patch.send(&self.api, &self.opt_in, permitted).await {
            Ok(Sent::Written) => self.record_written(patch, &patch.base),
            Ok(Sent::AlreadyApplied) => None,
            Ok(Sent::Outdated) => {
                self.metrics.record_write("conflict");
                return PatchResult::Conflict;
            }
            Err(failure) => return self.fail(failure.to_string(), failure.error.requested_pause()),
        };
        PatchResult::HpaWritten { raised: hpa_patch.raises(), assumed: None, event }
    }

    /// One that is out of date is dropped, since a later pass will see why.
    pub async fn correct_hpa(
        &self,
        correction: &Correction,
        permitted: impl Fn() -> bool,
    ) -> Result<(), Failure> {
        let function = &correction.patch.function.key;
        if self.is_dry_run() {
            tracing::info!(%function, "would set {}", correction.describe());
            return Ok(());
        }
        if correction.patch.send(&self.api, &self.opt_in, permitted).await? == Sent::Written {
            self.metrics.record_write("written");
            tracing::info!(%function, "set {}", correction.describe());
        }
        Ok(())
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
                None,
            );
        }
        let event = self.record_written(patch, &reply);
        PatchResult::Written { reply, replaced, event }
    }

    /// Returns the Event to announce, if the ceiling changed.
    fn record_written(&self, patch: &Patch, function: &Arc<Function>) -> Option<FunctionEvent> {
        self.metrics.record_write("written");
        for (claim, replicas) in patch.given_up() {
            self.metrics.record_replicas_given_up(claim, replicas);
        }
        tracing::info!(function = %patch.key(), "set {}", patch.describe(None));
        let note = format!("Set {}", patch.describe(Some(&patch.key().namespace)));
        patch.changes_scale().then(|| FunctionEvent::changed(function, note))
    }

    fn fail_request(&self, verb: &'static str, error: ApiError) -> PatchResult {
        let requested_pause = error.requested_pause();
        self.fail(self.api.failure(verb, "functions", error).to_string(), requested_pause)
    }

    fn fail(&self, cause: String, requested_pause: Option<Duration>) -> PatchResult {
        self.metrics.record_write("failed");
        PatchResult::Failed { cause, requested_pause }
    }

    /// The Function as it is now, if it is still the same one and still managed.
    async fn reread(&self, base: &Function) -> Result<Option<Arc<Function>>, ApiError> {
        let (mut objects, _) = list(&self.api, &Query::named(Kind::Function, &base.key)).await?;
        let Some(Object::Function(now)) = objects.pop() else { return Ok(None) };
        Ok((now.uid == base.uid && !now.terminating && self.opt_in.includes(&now)).then_some(now))
    }
}

/// A dry run goes on as if it had written, so that it logs what a real one would, and as often.
fn dry_run(patch: &Patch) -> PatchResult {
    if let Some(hpa_patch) = &patch.hpa {
        let assumed = Some(Arc::new(hpa_patch.applied()));
        return PatchResult::HpaWritten { raised: hpa_patch.raises(), assumed, event: None };
    }
    PatchResult::Written {
        replaced: vec![patch.base.resource_version.clone()],
        reply: Arc::new(patch.applied()),
        event: None,
    }
}

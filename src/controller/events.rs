//! Kubernetes Events about Functions.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::Method;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::lease::identity;
use crate::{client::Api, telemetry::LogOnce};
use autofission_core::{
    decide::{Report, Verdict},
    diagnostics::{Audience, hpa, room, tiers},
    fission::Function,
    ledger::Kind,
    model::printable,
    plan::Plan,
    reclaim::ClaimId,
};

const CHANGED: &str = "MaxScaleChanged";
/// After a 403. The Python tool's role grants no Events.
const PAUSE_WHEN_FORBIDDEN: Duration = Duration::from_mins(1);

pub struct FunctionEvent {
    pub function: Arc<Function>,
    pub reason: &'static str,
    /// For the Function's namespace, so it names no object of another.
    pub note: String,
    /// For the log, where that says more than the note.
    detail: Option<String>,
}

impl FunctionEvent {
    fn new(function: &Arc<Function>, reason: &'static str, note: String) -> Self {
        Self { function: function.clone(), reason, note, detail: None }
    }

    pub fn changed(function: &Arc<Function>, note: String) -> Self {
        Self::new(function, CHANGED, note)
    }

    pub fn patch_failed(function: &Arc<Function>, cause: &str) -> Self {
        // A refusal by RBAC names Autofission's service account, with its namespace.
        let is_account = |word: &str| word.contains("system:serviceaccount:");
        let words =
            cause.split(' ').map(|word| if is_account(word) { "Autofission" } else { word });
        let note = words.collect::<Vec<_>>().join(" ");
        Self { detail: Some(cause.to_owned()), ..Self::new(function, "PatchFailed", note) }
    }

    pub fn cut_undone(function: &Arc<Function>, claim: &ClaimId) -> Self {
        let text = |reader| {
            format!(
                "The cut for {} is undone, because ending replicas did not let it start. Its own \
                 Events say what it waits for",
                claim.describe(reader)
            )
        };
        let note = text(Some(&function.key.namespace));
        Self { detail: Some(text(None)), ..Self::new(function, "CutUndone", note) }
    }

    pub fn of_verdict(report: &Report) -> Option<Self> {
        if let Some(sizing) = report.verdict.sizing() {
            let (reason, finding) = match room::rejected(&report.plan, sizing) {
                Some(finding) => ("Rejected", finding),
                None => ("CannotGiveWay", tiers::cannot_give_way(&report.plan, sizing)?),
            };
            return Some(Self::new(&report.plan.function, reason, finding.message));
        }
        let refused = matches!(report.verdict, Verdict::Refused(_));
        let finding = room::no_ceiling(&report.plan, &report.verdict, Audience::Anyone)?;
        let note = format!("MaxScale is left as it is: {}", finding.message);
        let reason = if refused { "Refused" } else { "Unknown" };
        Some(Self::new(&report.plan.function, reason, note))
    }

    pub fn drain_failed(function: &Arc<Function>, cause: &str) -> Self {
        let note = format!("New replicas go without a drain for ten minutes, because {cause}");
        Self::new(function, "DrainFailed", note)
    }

    pub fn hpa_drift(plan: &Plan, maximum: u32) -> Self {
        let note = hpa::drift(plan, maximum).message_with_referral();
        Self::new(&plan.function, "HpaDrift", note)
    }

    /// A change is logged where it is written.
    pub fn log(&self) {
        if self.reason != CHANGED {
            let text = self.detail.as_ref().unwrap_or(&self.note);
            tracing::error!(function = %self.function.key, reason = self.reason, "{text}");
        }
    }
}

pub struct Events {
    api: Api,
    instance: String,
    forbidden: Mutex<Option<Instant>>,
    trouble: Mutex<LogOnce>,
}

impl Events {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            instance: identity().to_owned(),
            forbidden: Mutex::default(),
            trouble: Mutex::default(),
        }
    }

    /// A lost Event fails nothing.
    pub async fn publish(&self, event: &FunctionEvent) {
        if self.forbidden.lock().is_some_and(|since| since.elapsed() < PAUSE_WHEN_FORBIDDEN) {
            return;
        }
        let namespace = &event.function.key.namespace;
        let path = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
        if let Err(error) =
            self.api.send::<IgnoredAny>(Method::POST, &path, &self.to_api_event(event)).await
        {
            let failure = self.api.failure("create", "events", error);
            // A namespace that is being deleted answers 403 too, and says so.
            let message = failure.to_string();
            if failure.error.code() == Some(403) && !message.contains("being terminated") {
                *self.forbidden.lock() = Some(Instant::now());
            }
            if self.trouble.lock().set(&format!("{:?}", failure.error.code())) {
                tracing::warn!("{message}");
            }
        }
    }

    fn to_api_event(&self, FunctionEvent { function, reason, note, .. }: &FunctionEvent) -> Event {
        let cut = |text: &str, bytes| Some(text[..text.floor_char_boundary(bytes)].to_owned());
        Event {
            metadata: ObjectMeta {
                generate_name: cut(&function.key.name, 50).map(|name| name.replace('.', "-") + "-"),
                ..ObjectMeta::default()
            },
            event_time: Some(MicroTime(jiff::Timestamp::now())),
            type_: Some(if *reason == CHANGED { "Normal" } else { "Warning" }.to_owned()),
            reporting_controller: Some("autoscaling.fission.io/autofission".to_owned()),
            reporting_instance: cut(&self.instance, 128),
            action: Some("Reconcile".to_owned()),
            reason: Some((*reason).to_owned()),
            note: cut(&printable(note), 1024),
            regarding: Some(ObjectReference {
                api_version: Some(Kind::Function.api_version().to_owned()),
                kind: Some(Kind::Function.name().to_owned()),
                namespace: Some(function.key.namespace.to_string()),
                name: Some(function.key.name.to_string()),
                uid: Some(function.uid.to_string()),
                ..ObjectReference::default()
            }),
            ..Event::default()
        }
    }
}

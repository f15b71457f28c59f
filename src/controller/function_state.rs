//! What the reconciler remembers of one Function between passes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    events::FunctionEvent,
    write_rules::{MIN_WRITE_INTERVAL, Pacing, PendingCuts, Urgency},
    writer::{Patch, PatchResult},
};
use crate::telemetry::LogOnce;
use autofission_core::{
    capacity::{Plan, Report},
    fission::{Function, annotation},
};

/// Fission needs a tenth of a second to follow `MaxScale`.
const DRIFT_GRACE: Duration = Duration::from_secs(10);

pub struct FunctionState {
    /// The newest known. After a write, that is its reply, until the ledger catches up.
    stored: Arc<Function>,
    /// The versions that own writes have replaced.
    superseded: Vec<String>,
    new_or_edited: bool,
    /// Whether `MaxScale` was set under a soft gate, and is not yet in `previous-maxscale`.
    set_under_soft_gate: bool,
    cuts: PendingCuts,
    not_before: Option<Instant>,
    last_minor: Option<Instant>,
    in_flight: Option<Urgency>,
    failures: u32,
    drift: Option<Drift>,
    verdict_warning: LogOnce,
    patch_warning: LogOnce,
    drift_warning: LogOnce,
}

/// An HPA whose maximum differs from `MaxScale`.
#[derive(Clone, Copy)]
struct Drift {
    hpa_maximum: u32,
    max_scale: Option<u32>,
    since: Instant,
}

pub enum Action {
    None,
    WaitUntil(Instant),
    Patch(Urgency, Patch),
}

impl FunctionState {
    /// `arrived` is whether the Function appeared while the reconciler was running.
    pub fn new(function: &Arc<Function>, arrived: bool) -> Self {
        Self {
            stored: function.clone(),
            superseded: Vec::new(),
            new_or_edited: arrived || function.annotation(annotation::CALCULATED).is_none(),
            set_under_soft_gate: false,
            cuts: PendingCuts::default(),
            not_before: None,
            last_minor: None,
            in_flight: None,
            failures: 0,
            drift: None,
            verdict_warning: LogOnce::default(),
            patch_warning: LogOnce::default(),
            drift_warning: LogOnce::default(),
        }
    }

    pub fn is_of(&self, function: &Function) -> bool {
        self.stored.uid == function.uid
    }

    pub fn has_failed(&self) -> bool {
        self.failures > 0
    }

    pub fn next_action(&mut self, report: &Report, pacing: Pacing, now: Instant) -> Action {
        if self.in_flight.is_some() {
            return Action::None;
        }
        self.observe(&report.plan);
        let Some(sizing) = report.verdict.sizing() else {
            self.cuts.clear();
            return Action::None;
        };
        let patch = if self.set_under_soft_gate && !report.plan.policy.soft {
            Patch::after_soft_gate(&self.stored, &report.plan, sizing)
        } else {
            Patch::new(&self.stored, &report.plan, sizing)
        };
        let Some(mut patch) = patch else {
            self.cuts.clear();
            self.new_or_edited = false;
            self.failures = 0;
            self.patch_warning.clear();
            return Action::None;
        };

        let function = &report.plan.function;
        let stored = self.stored.max_scale.unwrap_or(0);
        let wanted = if report.plan.policy.soft { stored } else { sizing.ceiling };
        let urgency = Urgency::of(stored, wanted, report.replicas, self.new_or_edited);
        let mut due = None;
        if urgency == Urgency::CutBelowReplicas {
            self.cuts.observe(wanted, now);
            if let Some((level, lasted)) = self.cuts.next(stored, pacing.yield_after, now) {
                patch.stop_at(report.plan.policy.bound(function, level));
                due = Some(lasted);
            }
        } else {
            self.cuts.clear();
        }
        if urgency == Urgency::Minor {
            due = self
                .last_minor
                .map(|last| last + pacing.between_minor_writes(function.idle_seconds));
        }
        match due.max(self.not_before).filter(|due| *due > now) {
            Some(due) => Action::WaitUntil(due),
            None => Action::Patch(urgency, patch),
        }
    }

    /// Takes up the ledger's Function, unless an own write has replaced that version.
    fn observe(&mut self, plan: &Plan) {
        let function = &plan.function;
        if !Arc::ptr_eq(function, &self.stored)
            && !self.superseded.contains(&function.resource_version)
        {
            self.new_or_edited |=
                !function.same_inputs(&self.stored) || function.max_scale != self.stored.max_scale;
            self.stored = function.clone();
            self.superseded.clear();
        }
        let unrecorded = self.stored.max_scale.is_some()
            && self.stored.annotation(annotation::PREVIOUS).is_none();
        self.set_under_soft_gate = unrecorded && (plan.policy.soft || self.set_under_soft_gate);
    }

    /// While nothing may be written, no cut is known to last.
    pub fn pause(&mut self) {
        self.cuts.clear();
    }

    pub fn begin(&mut self, urgency: Urgency) {
        self.in_flight = Some(urgency);
    }

    pub fn finish(&mut self, result: PatchResult, now: Instant) -> Option<FunctionEvent> {
        let urgency = self.in_flight.take();
        self.not_before = Some(now + MIN_WRITE_INTERVAL);
        match result {
            PatchResult::Written { reply, replaced, event } => {
                self.superseded.extend(replaced);
                self.stored = reply;
                self.new_or_edited = false;
                self.failures = 0;
                self.patch_warning.clear();
                if urgency == Some(Urgency::Minor) {
                    self.last_minor = Some(now);
                }
                event
            }
            PatchResult::Gone | PatchResult::Conflict => None,
            PatchResult::Failed(cause) => {
                self.not_before = Some(now + MIN_WRITE_INTERVAL * (1 << self.failures.min(3)));
                self.failures = self.failures.saturating_add(1);
                if_new(
                    &mut self.patch_warning,
                    Some(FunctionEvent::patch_failed(&self.stored, cause)),
                )
            }
        }
    }

    /// The warnings that have begun or changed since the last call.
    pub fn new_warnings(
        &mut self,
        report: &Report,
        now: Instant,
    ) -> impl Iterator<Item = FunctionEvent> + use<> {
        self.observe_drift(report, now);
        let drift = self
            .drift
            .filter(|drift| now >= drift.since + DRIFT_GRACE)
            .map(|drift| FunctionEvent::hpa_drift(&report.plan, drift.hpa_maximum));
        let verdict = if_new(&mut self.verdict_warning, FunctionEvent::of_verdict(report));
        verdict.into_iter().chain(if_new(&mut self.drift_warning, drift))
    }

    /// The grace starts again whenever either value changes.
    fn observe_drift(&mut self, report: &Report, now: Instant) {
        let Some(hpa_maximum) = report.hpa_drift() else {
            self.drift = None;
            return;
        };
        let max_scale = report.plan.function.max_scale;
        let unchanged = self
            .drift
            .is_some_and(|drift| drift.hpa_maximum == hpa_maximum && drift.max_scale == max_scale);
        if !unchanged {
            self.drift = Some(Drift { hpa_maximum, max_scale, since: now });
        }
    }

    /// When a drift that lasts will be worth an Event.
    pub fn drift_due(&self, now: Instant) -> Option<Instant> {
        self.drift.map(|drift| drift.since + DRIFT_GRACE).filter(|due| *due > now)
    }
}

/// Passes on an Event unless it repeats the last. `None` ends the condition.
fn if_new(last: &mut LogOnce, event: Option<FunctionEvent>) -> Option<FunctionEvent> {
    let Some(event) = event else {
        last.clear();
        return None;
    };
    last.set(&event.note).then_some(event)
}

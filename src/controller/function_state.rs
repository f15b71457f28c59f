//! What the reconciler remembers of one Function between passes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    confirmation::Unconfirmed,
    cuts::DueCuts,
    events::FunctionEvent,
    held_hpa::HeldHpa,
    marks::Marks,
    patch::Patch,
    premises::Premise,
    write_rules::{Change, MIN_CUT_INTERVAL, MIN_WRITE_INTERVAL, Pacing, Urgency},
    writer::PatchResult,
};
use crate::telemetry::LogOnce;
use autofission_core::{
    capacity::{Evaluator, Limit, Plan, Report, Sizing, WriteTo},
    fission::{Function, OptIn, annotation},
    model::Key,
};

/// Fission needs a tenth of a second to follow `MaxScale`.
const DRIFT_GRACE: Duration = Duration::from_secs(10);

pub struct FunctionState {
    /// The newest known. After a write, that is its reply, until the ledger catches up.
    stored: Arc<Function>,
    /// The versions that own writes have replaced.
    superseded: Vec<String>,
    hpa: HeldHpa,
    new_or_edited: bool,
    /// Whether `MaxScale` was set under a soft gate, and is not yet in `previous-maxscale`.
    set_under_soft_gate: bool,
    /// Whether `MaxScale` has not been raised since an own cut below the running replicas.
    after_cut: bool,
    written_cuts: DueCuts,
    /// So that they are not sent again while the ledger trails, or after they were refused.
    sent_marks: Option<Marks>,
    last_attempt: Option<Instant>,
    retry_at: Option<Instant>,
    last_minor: Option<Instant>,
    in_flight: Option<InFlight>,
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

enum InFlight {
    Marks,
    Patch { urgency: Urgency, cuts: DueCuts },
}

pub enum Action {
    None,
    WaitUntil(Instant),
    Write(Write),
}

pub enum Write {
    Patch(Urgency, Box<Patch>),
    /// For a cut whose level is stored already.
    Marks(Marks),
}

impl Write {
    pub fn function(&self) -> &Key {
        match self {
            Self::Patch(_, patch) => patch.key(),
            Self::Marks(marks) => &marks.function,
        }
    }

    pub fn urgency(&self) -> Urgency {
        match self {
            Self::Patch(urgency, _) => *urgency,
            Self::Marks(_) => Urgency::CutBelowReplicas,
        }
    }
}

impl FunctionState {
    /// `arrived` is whether the Function appeared while the reconciler was running.
    pub fn new(function: &Arc<Function>, arrived: bool) -> Self {
        Self {
            stored: function.clone(),
            superseded: Vec::new(),
            hpa: HeldHpa::default(),
            new_or_edited: arrived || function.annotation(annotation::CALCULATED).is_none(),
            set_under_soft_gate: false,
            after_cut: false,
            written_cuts: DueCuts::default(),
            sent_marks: None,
            last_attempt: None,
            retry_at: None,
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

    /// A restore of etcd can bring back the versions that they replaced.
    pub fn forget_own_writes(&mut self) {
        self.superseded.clear();
        self.sent_marks = None;
    }

    pub fn next_action(
        &mut self,
        evaluator: &Evaluator,
        report: &Report,
        pacing: Pacing,
        now: Instant,
    ) -> Action {
        if self.in_flight.is_some() {
            return Action::None;
        }
        let plan = &report.plan;
        self.observe(plan);
        if plan.write_to == WriteTo::Hpa {
            self.hpa.observe(report.own_hpa.as_ref());
            if self.hpa.current.is_none() {
                return Action::None;
            }
            self.new_or_edited |= self.hpa.was_reset(plan);
        }
        let Some(sizing) = report.verdict.sizing() else { return Action::None };
        if !sizing.cuts.iter().any(|cut| cut.due) {
            self.written_cuts = DueCuts::default();
            self.sent_marks = None;
        }

        let urgency = Urgency::of(self.change(report, sizing));
        let marks = Marks::new(evaluator, report);
        if urgency != Urgency::CutBelowReplicas
            && let Some(marks) = &marks
            && !self.sent_marks.as_ref().is_some_and(|sent| sent.includes(marks))
        {
            return Action::Write(Write::Marks(marks.clone()));
        }
        let Some(mut patch) = self.patch(plan, sizing, &evaluator.plans.settings.opt_in) else {
            self.new_or_edited = false;
            self.failures = 0;
            self.patch_warning.clear();
            return Action::None;
        };
        if urgency == Urgency::CutBelowReplicas {
            patch.marks = marks;
            for claim in patch.cuts.newly_served() {
                patch.premises.extend(Premise::of_claim(evaluator, claim));
            }
        }
        match self.earliest_write(plan, urgency, pacing).filter(|due| *due > now) {
            Some(due) => Action::WaitUntil(due),
            None => Action::Write(Write::Patch(urgency, Box::new(patch))),
        }
    }

    fn change(&self, report: &Report, sizing: &Sizing) -> Change {
        let (stored, limit) = match &self.hpa.current {
            Some(hpa) => (hpa.max_replicas, hpa.annotation(annotation::LIMITED_BY)),
            None => {
                (self.stored.max_scale.unwrap_or(0), self.stored.annotation(annotation::LIMITED_BY))
            }
        };
        Change {
            stored,
            wanted: if report.plan.policy.soft { stored } else { sizing.due_ceiling },
            running: report.replicas,
            pending: report.pending,
            new_or_edited: self.new_or_edited,
            after_cut: self.after_cut || limit.is_some_and(is_limit_of_a_cut),
        }
    }

    /// `None` if nothing is to be written.
    fn patch(&self, plan: &Plan, sizing: &Sizing, opt_in: &OptIn) -> Option<Patch> {
        let mut patch = Patch::new(&self.stored, plan, sizing, &self.written_cuts);
        if let Some(hpa) = &self.hpa.current {
            patch.redirect_to(hpa, opt_in);
        } else if self.set_under_soft_gate && !plan.policy.soft {
            patch.record_previous_max_scale();
        }
        // Annotations wait with a cut that is not due, so that a claim that passes costs no write.
        let cut_is_waiting = sizing.due_ceiling > sizing.ceiling;
        if cut_is_waiting && !patch.changes_scale() && !self.new_or_edited {
            return None;
        }
        if patch.changes_nothing() { None } else { Some(patch) }
    }

    fn earliest_write(&self, plan: &Plan, urgency: Urgency, pacing: Pacing) -> Option<Instant> {
        // Until a reset is undone, only the user's bound limits the replicas.
        let interval =
            if self.hpa.was_reset(plan) { MIN_CUT_INTERVAL } else { urgency.min_interval() };
        let earliest = self.last_attempt.map(|last| last + interval).max(self.retry_at);
        if urgency != Urgency::Minor {
            return earliest;
        }
        let pause = match plan.write_to {
            WriteTo::Function => pacing.between_minor_writes(self.stored.idle_seconds),
            // A write there leaves the idle timer alone.
            WriteTo::Hpa => pacing.settle,
        };
        earliest.max(self.last_minor.map(|last| last + pause))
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

    pub fn begin(&mut self, write: &Write) {
        match write {
            Write::Patch(urgency, patch) => {
                if patch.marks.is_some() {
                    self.sent_marks.clone_from(&patch.marks);
                }
                self.in_flight =
                    Some(InFlight::Patch { urgency: *urgency, cuts: patch.cuts.clone() });
            }
            Write::Marks(marks) => {
                self.sent_marks = Some(marks.clone());
                self.in_flight = Some(InFlight::Marks);
            }
        }
    }

    /// Marks alone have no result.
    pub fn finish(&mut self, result: Option<PatchResult>, now: Instant) -> Option<FunctionEvent> {
        let Some(InFlight::Patch { urgency, cuts }) = self.in_flight.take() else { return None };
        self.last_attempt = Some(now);
        match result? {
            PatchResult::Written { reply, replaced, event } => {
                self.record_written(urgency, cuts, reply.max_scale > self.stored.max_scale, now);
                self.superseded.extend(replaced);
                self.stored = reply;
                event
            }
            PatchResult::HpaWritten { raised, assumed, event } => {
                self.record_written(urgency, cuts, raised, now);
                if let Some(hpa) = assumed {
                    self.hpa.assume(hpa);
                }
                event
            }
            // The edit that caused it may have reset the HPA.
            PatchResult::Conflict if self.hpa.current.is_some() => None,
            PatchResult::Gone | PatchResult::Conflict => {
                self.retry_at = Some(now + MIN_WRITE_INTERVAL);
                None
            }
            PatchResult::Unconfirmed(reason) => {
                if let Unconfirmed::Unread(pause) = reason {
                    self.retry_at = Some(now + MIN_WRITE_INTERVAL.max(pause.unwrap_or_default()));
                }
                self.sent_marks = None;
                None
            }
            PatchResult::Failed { cause, requested_pause } => {
                let backoff = MIN_WRITE_INTERVAL * (1 << self.failures.min(3));
                self.retry_at = Some(now + backoff.max(requested_pause.unwrap_or_default()));
                self.failures = self.failures.saturating_add(1);
                let event = FunctionEvent::patch_failed(&self.stored, &cause);
                if_new(&mut self.patch_warning, Some(event))
            }
        }
    }

    fn record_written(&mut self, urgency: Urgency, cuts: DueCuts, raised: bool, now: Instant) {
        if raised {
            self.after_cut = false;
        }
        match urgency {
            Urgency::CutBelowReplicas => self.after_cut = true,
            Urgency::Minor => self.last_minor = Some(now),
            _ => {}
        }
        self.written_cuts = cuts;
        self.new_or_edited = false;
        self.failures = 0;
        self.patch_warning.clear();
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

/// This tells of a cut that an earlier leader wrote.
fn is_limit_of_a_cut(limit: &str) -> bool {
    limit == Limit::Claim.to_string() || limit == Limit::Rollout.to_string()
}

/// Passes on an Event unless it repeats the last. `None` ends the condition.
fn if_new(last: &mut LogOnce, event: Option<FunctionEvent>) -> Option<FunctionEvent> {
    let Some(event) = event else {
        last.clear();
        return None;
    };
    last.set(&event.note).then_some(event)
}

//! What the reconciler remembers of one Function between passes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    confirmation::Unconfirmed, cuts::DueCuts, events::FunctionEvent, held_hpa::HeldHpa,
    patch::Patch, premises::Premise, writer::PatchResult,
};
use crate::telemetry::LogOnce;
use autofission_core::{
    decide::{
        Change, Decisions, MIN_WRITE_INTERVAL, Marks, Next, Report, Sizing, Urgency, WriteLog,
        next_write,
    },
    fission::{Function, OptIn, annotation},
    model::Key,
    plan::{Limit, Plan, WriteTo},
};

/// Fission needs a tenth of a second to follow `MaxScale`.
const DRIFT_GRACE: Duration = Duration::from_secs(10);

pub struct FunctionState {
    /// The newest known. After a write, that is its reply, until the ledger catches up.
    stored: Arc<Function>,
    /// The versions that own writes have replaced.
    superseded: Vec<String>,
    hpa: HeldHpa,
    log: WriteLog<Instant>,
    /// Whether `MaxScale` was set under a soft gate, and is not yet in `previous-maxscale`.
    set_under_soft_gate: bool,
    written_cuts: DueCuts,
    /// So that they are not sent again while the ledger trails, or after they were refused.
    sent_marks: Option<Marks>,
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
            log: WriteLog::new(arrived || function.annotation(annotation::CALCULATED).is_none()),
            set_under_soft_gate: false,
            written_cuts: DueCuts::default(),
            sent_marks: None,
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
        decisions: &Decisions,
        report: &Report,
        settle: Duration,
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
            self.log.new_or_edited |= self.hpa.was_reset(plan);
        }
        let Some(sizing) = report.verdict.sizing() else { return Action::None };
        if !sizing.cuts.iter().any(|cut| cut.due) {
            self.written_cuts = DueCuts::default();
            self.sent_marks = None;
        }

        let mut patch = self.patch(plan, sizing, &decisions.plans.settings.opt_in);
        let Some(mut change) = Change::of(report, patch.stored().unwrap_or(0), settle) else {
            return Action::None;
        };
        change.wanted = patch.max_scale.unwrap_or(change.stored);
        change.annotations_differ = !patch.changes_nothing();
        change.was_reset = self.hpa.was_reset(plan);
        let log = WriteLog { after_cut: self.log.after_cut || self.is_stored_as_cut(), ..self.log };
        let next = next_write(change, &log, now);

        let marks = Marks::new(decisions, report);
        if !change.cuts_below_replicas()
            && let Some(marks) = &marks
            && !self.sent_marks.as_ref().is_some_and(|sent| sent.includes(marks))
        {
            return Action::Write(Write::Marks(marks.clone()));
        }
        match next {
            Next::Nothing => {
                self.log.new_or_edited = false;
                self.clear_failures();
                Action::None
            }
            Next::WaitUntil(time) => Action::WaitUntil(time),
            Next::Write(urgency) => {
                if change.cuts_below_replicas() {
                    patch.marks = marks;
                    for claim in patch.cuts.newly_served() {
                        patch.premises.extend(Premise::of_claim(decisions, claim));
                    }
                }
                Action::Write(Write::Patch(urgency, Box::new(patch)))
            }
        }
    }

    /// This tells of a cut that an earlier leader wrote.
    fn is_stored_as_cut(&self) -> bool {
        let limit = match &self.hpa.current {
            Some(hpa) => hpa.annotation(annotation::LIMITED_BY),
            None => self.stored.annotation(annotation::LIMITED_BY),
        };
        [Limit::Claim, Limit::Rollout].iter().any(|of_cut| limit == Some(&of_cut.to_string()))
    }

    fn patch(&self, plan: &Plan, sizing: &Sizing, opt_in: &OptIn) -> Patch {
        let mut patch = Patch::new(&self.stored, plan, sizing, &self.written_cuts);
        if let Some(hpa) = &self.hpa.current {
            patch.redirect_to(hpa, opt_in);
            return patch;
        }
        patch.sign(opt_in);
        if self.set_under_soft_gate && !plan.policy.soft {
            patch.record_previous_max_scale();
        }
        patch
    }

    /// Takes up the ledger's Function, unless an own write has replaced that version.
    fn observe(&mut self, plan: &Plan) {
        let function = &plan.function;
        if !Arc::ptr_eq(function, &self.stored)
            && !self.superseded.contains(&function.resource_version)
        {
            self.log.new_or_edited |=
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
        self.log.last_attempt = Some(now);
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
                self.log.not_before = Some(now + MIN_WRITE_INTERVAL);
                None
            }
            PatchResult::Unconfirmed(reason) => {
                if let Unconfirmed::Unread(pause) = reason {
                    self.log.not_before =
                        Some(now + MIN_WRITE_INTERVAL.max(pause.unwrap_or_default()));
                }
                self.sent_marks = None;
                None
            }
            PatchResult::Failed { cause, requested_pause } => {
                let backoff = MIN_WRITE_INTERVAL * (1 << self.failures.min(3));
                self.log.not_before = Some(now + backoff.max(requested_pause.unwrap_or_default()));
                self.failures = self.failures.saturating_add(1);
                let event = FunctionEvent::patch_failed(&self.stored, &cause);
                if_new(&mut self.patch_warning, Some(event))
            }
        }
    }

    fn record_written(&mut self, urgency: Urgency, cuts: DueCuts, raised: bool, now: Instant) {
        self.log.record(urgency, raised, now);
        self.written_cuts = cuts;
        self.clear_failures();
    }

    fn clear_failures(&mut self) {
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

/// Passes on an Event unless it repeats the last. `None` ends the condition.
fn if_new(last: &mut LogOnce, event: Option<FunctionEvent>) -> Option<FunctionEvent> {
    let Some(event) = event else {
        last.clear();
        return None;
    };
    last.set(&event.note).then_some(event)
}

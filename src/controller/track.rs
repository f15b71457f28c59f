//! What the reconciler remembers of one Function between passes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    events::FunctionEvent,
    rules::{Cuts, Pacing, Rule, SPACING},
    writer::{Outcome, Write},
};
use crate::telemetry::LogOnce;
use autofission_core::{
    capacity::Report,
    fission::{Function, annotation},
};

/// Fission needs a tenth of a second to follow `MaxScale`.
const DRIFT_GRACE: Duration = Duration::from_secs(10);

pub struct Track {
    /// The newest known. After a write, that is its reply, until the ledger catches up.
    stored: Arc<Function>,
    /// The versions that own writes have replaced.
    superseded: Vec<String>,
    fresh: bool,
    /// Whether `MaxScale` was set under a soft gate, and is not yet in `previous-maxscale`.
    set_under_soft_gate: bool,
    cuts: Cuts,
    not_before: Option<Instant>,
    last_minor: Option<Instant>,
    under_way: Option<Rule>,
    failures: u32,
    drift: Option<((u32, Option<u32>), Instant)>,
    said: [LogOnce; 3],
}

#[derive(Clone, Copy)]
enum Topic {
    Verdict,
    Patch,
    Drift,
}

pub enum Next {
    Nothing,
    Wait(Instant),
    Write(Rule, Write),
}

impl Track {
    /// `arrived` is whether the Function appeared while the reconciler was running.
    pub fn new(function: &Arc<Function>, arrived: bool) -> Self {
        Self {
            stored: function.clone(),
            superseded: Vec::new(),
            fresh: arrived || function.annotation(annotation::CALCULATED).is_none(),
            set_under_soft_gate: false,
            cuts: Cuts::default(),
            not_before: None,
            last_minor: None,
            under_way: None,
            failures: 0,
            drift: None,
            said: Default::default(),
        }
    }

    pub fn is_of(&self, function: &Function) -> bool {
        self.stored.uid == function.uid
    }

    pub fn has_failed(&self) -> bool {
        self.failures > 0
    }

    pub fn next(&mut self, report: &Report, pacing: Pacing, now: Instant) -> Next {
        if self.under_way.is_some() {
            return Next::Nothing;
        }
        let seen = &report.plan.function;
        if !Arc::ptr_eq(seen, &self.stored) && !self.superseded.contains(&seen.resource_version) {
            self.fresh |=
                !seen.same_inputs(&self.stored) || seen.max_scale != self.stored.max_scale;
            self.stored = seen.clone();
            self.superseded.clear();
        }
        let soft = report.plan.policy.soft;
        let unrecorded = self.stored.max_scale.is_some()
            && self.stored.annotation(annotation::PREVIOUS).is_none();
        self.set_under_soft_gate = unrecorded && (soft || self.set_under_soft_gate);
        let Some(sizing) = report.verdict.sizing() else {
            self.cuts.clear();
            return Next::Nothing;
        };
        let write = if self.set_under_soft_gate && !soft {
            Write::after_soft_gate(&self.stored, &report.plan, sizing)
        } else {
            Write::new(&self.stored, &report.plan, sizing)
        };
        let Some(mut write) = write else {
            self.cuts.clear();
            (self.fresh, self.failures) = (false, 0);
            self.said[Topic::Patch as usize].clear();
            return Next::Nothing;
        };

        let stored = self.stored.max_scale.unwrap_or(0);
        let wanted = if report.plan.policy.soft { stored } else { sizing.ceiling };
        let rule = Rule::of(stored, wanted, report.replicas, self.fresh);
        let mut due = None;
        if rule == Rule::Yield {
            self.cuts.observe(wanted, now);
            if let Some((level, lasted)) = self.cuts.next(stored, pacing.yield_after, now) {
                write.stop_at(report.plan.policy.bound(seen, level));
                due = Some(lasted);
            }
        } else {
            self.cuts.clear();
        }
        if rule == Rule::Minor {
            due = self.last_minor.map(|last| last + pacing.between_minor_writes(seen.idle_seconds));
        }
        match due.max(self.not_before).filter(|due| *due > now) {
            Some(due) => Next::Wait(due),
            None => Next::Write(rule, write),
        }
    }

    /// While nothing may be written, no cut is known to last.
    pub fn pause(&mut self) {
        self.cuts.clear();
    }

    pub fn begin(&mut self, rule: Rule) {
        self.under_way = Some(rule);
    }

    pub fn finish(&mut self, outcome: Outcome, now: Instant) -> Option<FunctionEvent> {
        let rule = self.under_way.take();
        self.not_before = Some(now + SPACING);
        match outcome {
            Outcome::Written { reply, replaced, notice } => {
                self.superseded.extend(replaced);
                self.stored = reply;
                (self.fresh, self.failures) = (false, 0);
                self.said[Topic::Patch as usize].clear();
                self.last_minor =
                    if rule == Some(Rule::Minor) { Some(now) } else { self.last_minor };
                notice
            }
            Outcome::Gone | Outcome::Overtaken => None,
            Outcome::Failed(cause) => {
                self.not_before = Some(now + SPACING * (1 << self.failures.min(3)));
                self.failures = self.failures.saturating_add(1);
                self.news(Topic::Patch, Some(FunctionEvent::patch_failed(&self.stored, cause)))
            }
        }
    }

    /// The troubles that have begun or changed since the last call.
    pub fn troubles(
        &mut self,
        report: &Report,
        now: Instant,
    ) -> impl Iterator<Item = FunctionEvent> + use<> {
        let drift = report.hpa_drift().map(|maximum| (maximum, report.plan.function.max_scale));
        let known = self.drift.filter(|(values, _)| Some(*values) == drift);
        self.drift = known.or(drift.map(|values| (values, now)));
        let lasting = self.drift.filter(|(_, since)| now >= *since + DRIFT_GRACE);
        let drift =
            lasting.map(|((maximum, _), _)| FunctionEvent::hpa_drift(&report.plan, maximum));
        let verdict = self.news(Topic::Verdict, FunctionEvent::of_verdict(report));
        verdict.into_iter().chain(self.news(Topic::Drift, drift))
    }

    /// When a drift that lasts will be worth a notice.
    pub fn drift_due(&self, now: Instant) -> Option<Instant> {
        self.drift.map(|(_, since)| since + DRIFT_GRACE).filter(|due| *due > now)
    }

    fn news(&mut self, topic: Topic, notice: Option<FunctionEvent>) -> Option<FunctionEvent> {
        let said = &mut self.said[topic as usize];
        if notice.is_none() {
            said.clear();
        }
        notice.filter(|notice| said.set(&notice.note))
    }
}

//! The loop that follows passes and carries out the write rules.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::sleep_until;

use super::{
    events::FunctionEvent,
    function_state::{Action, FunctionState},
    lease::Leadership,
    passes::{Pass, Passes},
    priority::priority_warning,
    write_rules::{Pacing, Urgency},
    writer::{MAX_CONCURRENT_PATCHES, Patch, PatchResult, Writer},
};
use crate::telemetry::{LogOnce, Marker, Markers};
use autofission_core::{
    capacity::Report,
    model::{HashMap, Key},
};

/// Events beyond these are dropped. Their text is in the log.
const MAX_PENDING_EVENTS: usize = 4096;

pub struct Reconciler {
    pacing: Pacing,
    leadership: Leadership,
    markers: Markers,
    functions: HashMap<Key, FunctionState>,
    had_synced_pass: bool,
    /// The most urgent is last.
    due: Vec<(Urgency, Patch)>,
    wake_at: Option<Instant>,
    pending_events: VecDeque<FunctionEvent>,
    /// Whether the last pass had no error.
    pass_is_clean: bool,
    unknown_capacity_log: LogOnce,
    warned_of_priority: bool,
}

impl Reconciler {
    pub fn new(pacing: Pacing, leadership: Leadership, markers: Markers) -> Self {
        Self {
            pacing,
            leadership,
            markers,
            functions: HashMap::default(),
            had_synced_pass: false,
            due: Vec::new(),
            wake_at: None,
            pending_events: VecDeque::new(),
            pass_is_clean: false,
            unknown_capacity_log: LogOnce::default(),
            warned_of_priority: false,
        }
    }

    /// Ends only if the passes do.
    pub async fn run(mut self, mut passes: Passes, writer: &Writer) {
        let leadership = self.leadership.clone();
        let mut readiness_due = false;
        let permitted = || leadership.is_held();
        let mut patches = FuturesUnordered::new();
        let mut events = FuturesUnordered::new();
        loop {
            let wake = self.wake_at.unwrap_or_else(|| Instant::now() + Duration::from_hours(1));
            let mut new_pass = false;
            tokio::select! {
                changed = passes.changed() => {
                    if changed.is_err() {
                        return;
                    }
                    self.markers.touch(Marker::Liveness);
                    new_pass = true;
                    readiness_due = true;
                }
                Some((key, result)) = patches.next() => self.finish_patch(&key, result),
                Some(()) = events.next() => {}
                () = self.leadership.changed() => {}
                () = sleep_until(wake.into()) => {}
            }
            // A backlog is worked off without a look at every Function after each write.
            if new_pass || self.due.is_empty() || Instant::now() >= wake {
                let pass = passes.borrow().clone();
                self.plan_patches(&pass, Instant::now());
            }
            while patches.len() < MAX_CONCURRENT_PATCHES
                && let Some(patch) = self.begin_patch()
            {
                let key = patch.key().clone();
                patches.push(async { (key, writer.write(patch, permitted).await) });
            }
            if events.is_empty() {
                events.extend(self.pending_events.pop_front().map(|event| writer.publish(event)));
            }
            if patches.is_empty() && readiness_due {
                readiness_due = false;
                if self.pass_is_clean {
                    self.markers.touch(Marker::Readiness);
                }
            }
        }
    }

    /// Takes the most urgent patch that is due.
    fn begin_patch(&mut self) -> Option<Patch> {
        while let Some((urgency, patch)) = self.due.pop() {
            if let Some(state) = self.functions.get_mut(patch.key()) {
                state.begin(urgency);
                return Some(patch);
            }
        }
        None
    }

    fn finish_patch(&mut self, key: &Key, result: PatchResult) {
        if let Some(state) = self.functions.get_mut(key) {
            let event = state.finish(result, Instant::now());
            self.queue_events(event);
        }
    }

    /// Decides afresh which patches are due, and when to look again.
    fn plan_patches(&mut self, pass: &Pass, now: Instant) {
        self.wake_at = None;
        self.pass_is_clean = false;
        self.due.clear();
        if !pass.is_synced() {
            return;
        }
        self.log_unknown_capacity(pass);
        let is_current = pass.evaluator.unknown_reason().is_none() && !pass.health.watch_down;
        let may_write = is_current && self.leadership.is_held();
        if may_write
            && !self.warned_of_priority
            && let Some(warning) = priority_warning(&pass.evaluator, &pass.reports)
        {
            tracing::warn!("{warning}");
            self.warned_of_priority = true;
        }

        self.pass_is_clean = is_current;
        for report in pass.reports.iter() {
            self.plan_function(report, may_write, now);
        }
        if self.functions.len() > pass.reports.len() {
            self.functions.retain(|key, _| pass.evaluator.plans.get(key).is_some());
        }
        self.had_synced_pass = true;
        self.due.sort_by_key(|(urgency, _)| *urgency);
        self.due.reverse();
    }

    fn plan_function(&mut self, report: &Report, may_write: bool, now: Instant) {
        let function = &report.plan.function;
        let new_state = || FunctionState::new(function, self.had_synced_pass && may_write);
        let state = self.functions.entry(function.key.clone()).or_insert_with(new_state);
        if !state.is_of(function) {
            *state = new_state();
        }
        self.pass_is_clean &= report.verdict.sizing().is_some();
        if !may_write {
            state.pause();
            return;
        }
        let mut requeue_at = None;
        match state.next_action(report, self.pacing, now) {
            Action::None => {}
            Action::WaitUntil(time) => requeue_at = Some(time),
            Action::Patch(urgency, patch) => self.due.push((urgency, patch)),
        }
        let warnings = state.new_warnings(report, now);
        self.wake_at = [self.wake_at, requeue_at, state.drift_due(now)].into_iter().flatten().min();
        self.pass_is_clean &= !state.has_failed();
        self.queue_events(warnings);
    }

    fn log_unknown_capacity(&mut self, pass: &Pass) {
        let Some(reason) = pass.evaluator.unknown_reason() else {
            if self.unknown_capacity_log.clear() {
                tracing::info!("capacity is known again");
            }
            return;
        };
        // Kinds go stale one after another, which is logged as one condition.
        let condition = if pass.health.staleness.is_some() { "stale" } else { "no node" };
        if self.unknown_capacity_log.set(condition) {
            tracing::error!("nothing is written: {reason}");
        }
    }

    fn queue_events(&mut self, events: impl IntoIterator<Item = FunctionEvent>) {
        for event in events {
            event.log();
            if self.pending_events.len() < MAX_PENDING_EVENTS {
                self.pending_events.push_back(event);
            }
        }
    }
}

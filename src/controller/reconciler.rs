//! The loop that follows passes and carries out the write rules.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{sync::mpsc, time::sleep_until};

use super::{
    events::FunctionEvent,
    function_state::{Action, FunctionState, Write},
    lease::Leadership,
    passes::{Pass, Passes},
    priority::priority_warning,
    write_rules::Pacing,
    writer::{MAX_CONCURRENT_PATCHES, PatchResult, Writer},
};
use crate::telemetry::{LogOnce, Marker, Markers, Metrics};
use autofission_core::{
    capacity::{Evaluator, Report, UndoneCut},
    model::{HashMap, Key},
};

/// Events beyond these are dropped. Their text is in the log.
const MAX_PENDING_EVENTS: usize = 4096;

pub struct Reconciler {
    pacing: Pacing,
    leadership: Leadership,
    markers: Markers,
    metrics: Metrics,
    functions: HashMap<Key, FunctionState>,
    had_synced_pass: bool,
    /// The most urgent is last.
    due: Vec<Write>,
    wake_at: Option<Instant>,
    pending_events: VecDeque<FunctionEvent>,
    /// Whether the last pass had no error.
    pass_is_clean: bool,
    unknown_capacity_log: LogOnce,
    warned_of_priority: bool,
}

impl Reconciler {
    pub fn new(pacing: Pacing, leadership: Leadership, markers: Markers, metrics: Metrics) -> Self {
        Self {
            pacing,
            leadership,
            markers,
            metrics,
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

    /// Ends only if the passes do. Undone cuts have a queue of their own, since it may skip passes.
    pub async fn run(
        mut self,
        mut passes: Passes,
        mut undone_cuts: mpsc::UnboundedReceiver<UndoneCut>,
        writer: &Writer,
    ) {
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
                Some((key, result)) = patches.next() => self.finish_write(&key, result),
                Some(cut) = undone_cuts.recv() => {
                    let pass = passes.borrow().clone();
                    self.announce_undone_cut(&cut, &pass);
                }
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
                && let Some(write) = self.begin_write()
            {
                patches.push(send(write, writer, permitted));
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

    /// Every replica sees a cut undone, and the leader alone tells of it.
    fn announce_undone_cut(&mut self, cut: &UndoneCut, pass: &Pass) {
        if !self.leadership.is_held() {
            return;
        }
        self.metrics.record_cut_undone();
        let plans = cut.functions.iter().filter_map(|key| pass.evaluator.plans.get(key));
        self.queue_events(plans.map(|plan| FunctionEvent::cut_undone(&plan.function, &cut.claim)));
    }

    /// Takes the most urgent write that is due.
    fn begin_write(&mut self) -> Option<Write> {
        while let Some(write) = self.due.pop() {
            if let Some(state) = self.functions.get_mut(write.function()) {
                state.begin(&write);
                return Some(write);
            }
        }
        None
    }

    fn finish_write(&mut self, key: &Key, result: Option<PatchResult>) {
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
            self.plan_function(&pass.evaluator, report, may_write, now);
        }
        if self.functions.len() > pass.reports.len() {
            self.functions.retain(|key, _| pass.evaluator.plans.get(key).is_some());
        }
        self.had_synced_pass = true;
        self.due.sort_by_key(Write::urgency);
        self.due.reverse();
    }

    fn plan_function(
        &mut self,
        evaluator: &Evaluator,
        report: &Report,
        may_write: bool,
        now: Instant,
    ) {
        let function = &report.plan.function;
        let new_state = || FunctionState::new(function, self.had_synced_pass && may_write);
        let state = self.functions.entry(function.key.clone()).or_insert_with(new_state);
        if !state.is_of(function) {
            *state = new_state();
        }
        self.pass_is_clean &= report.verdict.sizing().is_some();
        if !may_write {
            return;
        }
        let mut requeue_at = None;
        match state.next_action(evaluator, report, self.pacing, now) {
            Action::None => {}
            Action::WaitUntil(time) => requeue_at = Some(time),
            Action::Write(write) => self.due.push(write),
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

/// Returns the Function's key, and how its patch went if it had one.
async fn send(
    write: Write,
    writer: &Writer,
    permitted: impl Fn() -> bool,
) -> (Key, Option<PatchResult>) {
    let key = write.function().clone();
    match write {
        Write::Patch(_, patch) => (key, Some(writer.write(*patch, permitted).await)),
        Write::Marks(marks) => {
            writer.mark(&marks, permitted).await;
            (key, None)
        }
    }
}

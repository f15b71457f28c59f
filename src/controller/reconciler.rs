//! The loop that follows passes and carries out the write rules.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use tokio::{sync::mpsc, time::sleep_until};

use super::{
    confirmation::{Confirmer, Unconfirmed},
    events::FunctionEvent,
    function_state::{Action, FunctionState, Write},
    in_flight::InFlight,
    lease::Leadership,
    passes::{Pass, Passes},
    patch::Patch,
    priority::priority_warning,
    weights::WeightWarnings,
    writer::{MAX_CONCURRENT_PATCHES, PatchResult, Writer},
};
use crate::telemetry::{LogOnce, Marker, Markers, Metrics};
use autofission_core::{
    decide::{Decisions, Report},
    model::{HashMap, Key},
    reclaim::UndoneCut,
};

/// Events beyond these are dropped. Their text is in the log.
const MAX_PENDING_EVENTS: usize = 4096;
/// A cut whose marks took longer than this is confirmed again.
const MAX_CONFIRMATION_AGE: Duration = Duration::from_secs(1);

pub struct Reconciler {
    settle: Duration,
    leadership: Leadership,
    markers: Markers,
    metrics: Metrics,
    functions: HashMap<Key, FunctionState>,
    had_synced_pass: bool,
    known_restores: u64,
    weight_warnings: WeightWarnings,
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
    pub fn new(
        settle: Duration,
        leadership: Leadership,
        markers: Markers,
        metrics: Metrics,
    ) -> Self {
        Self {
            settle,
            leadership,
            markers,
            metrics,
            functions: HashMap::default(),
            had_synced_pass: false,
            known_restores: 0,
            weight_warnings: WeightWarnings::default(),
            due: Vec::new(),
            wake_at: None,
            pending_events: VecDeque::new(),
            pass_is_clean: false,
            unknown_capacity_log: LogOnce::default(),
            warned_of_priority: false,
        }
    }

    /// Ends only if the passes do. Undone cuts have a queue of their own, since it may skip passes.
    /// A dry run has no `confirmer`.
    pub async fn run(
        mut self,
        mut passes: Passes,
        mut undone_cuts: mpsc::UnboundedReceiver<UndoneCut>,
        writer: &Writer,
        confirmer: Option<&Confirmer>,
    ) {
        let leadership = self.leadership.clone();
        let mut readiness_due = false;
        let permitted = || leadership.is_held();
        let mut patches = InFlight::new(MAX_CONCURRENT_PATCHES);
        let mut events = InFlight::new(1);
        loop {
            let wake = self.wake_at.unwrap_or_else(|| Instant::now() + Duration::from_hours(1));
            let mut new_pass = false;
            let mut finished = false;
            tokio::select! {
                changed = passes.changed() => {
                    if changed.is_err() {
                        return;
                    }
                    self.markers.touch(Marker::Liveness);
                    new_pass = true;
                    readiness_due = true;
                }
                outcome = patches.next() => {
                    if let Some((key, result)) = outcome {
                        self.finish_write(&key, result);
                        finished = true;
                    }
                }
                Some(cut) = undone_cuts.recv() => {
                    let pass = passes.borrow().clone();
                    self.announce_undone_cut(&cut, &pass);
                }
                _ = events.next() => {}
                () = self.leadership.changed() => {}
                () = sleep_until(wake.into()) => {}
            }
            // A backlog is worked off without a look at every Function after each write.
            let is_blocked = finished && self.most_urgent(&patches).is_none();
            if new_pass || self.due.is_empty() || is_blocked || Instant::now() >= wake {
                let pass = passes.borrow().clone();
                self.plan_patches(&pass, Instant::now());
            }
            while let Some(write) = self.begin_write(&patches) {
                let namespace = write.function().namespace.clone();
                patches.push(namespace, send(write, writer, confirmer, permitted));
            }
            while let Some(event) = self.take_event(&events) {
                events.push(event.function.key.namespace.clone(), writer.publish(event));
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
        let plans = cut.functions.iter().filter_map(|key| pass.decisions.plans.get(key));
        self.queue_events(plans.map(|plan| FunctionEvent::cut_undone(&plan.function, &cut.claim)));
    }

    fn take_event(&mut self, events: &InFlight<impl Future>) -> Option<FunctionEvent> {
        let mut pending = self.pending_events.iter();
        let next = pending.position(|event| events.has_room_for(&event.function.key.namespace))?;
        self.pending_events.remove(next)
    }

    /// The position of the most urgent write that is due and may start.
    fn most_urgent(&self, patches: &InFlight<impl Future>) -> Option<usize> {
        self.due.iter().rposition(|write| patches.has_room_for(&write.function().namespace))
    }

    fn begin_write(&mut self, patches: &InFlight<impl Future>) -> Option<Write> {
        while let Some(position) = self.most_urgent(patches) {
            let write = self.due.remove(position);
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
        if self.known_restores != pass.health.restores {
            self.known_restores = pass.health.restores;
            self.functions.values_mut().for_each(FunctionState::forget_own_writes);
        }
        self.log_unknown_capacity(pass);
        self.weight_warnings.log_new(&pass.decisions);
        let is_current = pass.decisions.unknown_reason().is_none() && !pass.health.watch_down;
        let may_write = is_current && self.leadership.is_held();
        if may_write
            && !self.warned_of_priority
            && let Some(warning) = priority_warning(&pass.decisions, &pass.decisions.reports)
        {
            tracing::warn!("{warning}");
            self.warned_of_priority = true;
        }

        self.pass_is_clean = is_current;
        for report in pass.decisions.reports.iter() {
            self.plan_function(&pass.decisions, report, may_write, now);
        }
        if self.functions.len() > pass.decisions.reports.len() {
            self.functions.retain(|key, _| pass.decisions.plans.get(key).is_some());
        }
        self.had_synced_pass = true;
        self.due.sort_by_key(Write::urgency);
        self.due.reverse();
    }

    fn plan_function(
        &mut self,
        decisions: &Decisions,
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
        match state.next_action(decisions, report, self.settle, now) {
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
        let Some(reason) = pass.decisions.unknown_reason() else {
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
pub(super) async fn send(
    write: Write,
    writer: &Writer,
    confirmer: Option<&Confirmer>,
    permitted: impl Fn() -> bool,
) -> (Key, Option<PatchResult>) {
    let key = write.function().clone();
    match write {
        Write::Patch(_, patch) => {
            let result = match prepare(&patch, writer, confirmer, &permitted).await {
                Ok(()) => writer.write(*patch, permitted).await,
                Err(reason) => PatchResult::Unconfirmed(reason),
            };
            (key, Some(result))
        }
        Write::Marks(marks) => {
            writer.mark(&marks, permitted).await;
            (key, None)
        }
    }
}

/// Confirms a cut below the running replicas, and marks its victims. Other patches need neither.
async fn prepare(
    patch: &Patch,
    writer: &Writer,
    confirmer: Option<&Confirmer>,
    permitted: impl Fn() -> bool,
) -> Result<(), Unconfirmed> {
    let confirm = async || match confirmer {
        Some(confirmer) => confirmer.confirm(&patch.premises).await,
        None => Ok(()),
    };
    confirm().await?;
    let confirmed = Instant::now();
    // The ReplicaSet controller reads the marks from its cache. That order is enough, because a
    // cut reaches it only through Fission, the HPA and the Deployment, each with its own watch.
    if let Some(marks) = &patch.marks {
        writer.mark(marks, permitted).await;
    }
    if confirmed.elapsed() > MAX_CONFIRMATION_AGE {
        confirm().await?;
    }
    Ok(())
}

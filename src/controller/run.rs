//! The loop that follows passes and carries out the write rules.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::sleep_until;

use super::{
    AT_A_TIME, Leadership, Pacing, Writer,
    events::FunctionEvent,
    priority_warning,
    rules::Rule,
    track::{Next, Track},
    writer::Write,
};
use crate::{
    controller::{Pass, Passes},
    telemetry::{LogOnce, Marker, Markers},
};
use autofission_core::model::{HashMap, Key};

/// Events beyond these are dropped. Their text is in the log.
const MOST_NOTICES: usize = 4096;

pub struct Reconciler {
    pacing: Pacing,
    leadership: Leadership,
    markers: Markers,
    /// `None` until the first synced pass.
    tracks: Option<HashMap<Key, Track>>,
    /// The most urgent is last.
    due: Vec<(Rule, Write)>,
    wake: Option<Instant>,
    notices: VecDeque<FunctionEvent>,
    /// Whether the last pass had no error.
    clean: bool,
    unknown_reason: LogOnce,
    warned_of_priority: bool,
}

impl Reconciler {
    pub fn new(pacing: Pacing, leadership: Leadership, markers: Markers) -> Self {
        Self {
            pacing,
            leadership,
            markers,
            tracks: None,
            due: Vec::new(),
            wake: None,
            notices: VecDeque::new(),
            clean: false,
            unknown_reason: LogOnce::default(),
            warned_of_priority: false,
        }
    }

    /// Ends only if the passes do.
    pub async fn run(mut self, mut passes: Passes, writer: &Writer) {
        let (leadership, mut unmarked) = (self.leadership.clone(), false);
        let permitted = || leadership.is_held();
        let (mut patches, mut events) = (FuturesUnordered::new(), FuturesUnordered::new());
        loop {
            let wake = self.wake.unwrap_or_else(|| Instant::now() + Duration::from_hours(1));
            let mut news = false;
            tokio::select! {
                changed = passes.changed() => {
                    if changed.is_err() {
                        return;
                    }
                    self.markers.touch(Marker::Liveness);
                    (news, unmarked) = (true, true);
                }
                Some((key, outcome)) = patches.next() => {
                    let track = self.tracks.as_mut().and_then(|tracks| tracks.get_mut(&key));
                    let notice = track.and_then(|track| track.finish(outcome, Instant::now()));
                    self.tell(notice);
                }
                Some(()) = events.next() => {}
                () = self.leadership.changed() => {}
                () = sleep_until(wake.into()) => {}
            }
            // A backlog is worked off without a look at every Function after each write.
            if news || self.due.is_empty() || Instant::now() >= wake {
                let pass = passes.borrow().clone();
                self.consider(&pass);
            }
            while patches.len() < AT_A_TIME
                && let Some((rule, write)) = self.due.pop()
            {
                let key = write.key().clone();
                if let Some(track) = self.tracks.as_mut().and_then(|tracks| tracks.get_mut(&key)) {
                    track.begin(rule);
                    patches.push(async { (key, writer.write(write, permitted).await) });
                }
            }
            if events.is_empty() {
                events.extend(self.notices.pop_front().map(|notice| writer.announce(notice)));
            }
            if patches.is_empty() && std::mem::take(&mut unmarked) && self.clean {
                self.markers.touch(Marker::Readiness);
            }
        }
    }

    fn consider(&mut self, pass: &Pass) {
        (self.wake, self.clean) = (None, false);
        self.due.clear();
        if !pass.is_synced() {
            return;
        }
        let unknown_reason = pass.evaluator.unknown_reason();
        // Kinds go stale one after another, so the cause is told apart only by its sort.
        let sort = if pass.health.staleness.is_some() { "stale" } else { "no node" };
        match &unknown_reason {
            Some(cause) if self.unknown_reason.set(sort) => {
                tracing::error!("nothing is written: {cause}");
            }
            None if self.unknown_reason.clear() => tracing::info!("capacity is known again"),
            _ => {}
        }
        let sighted = unknown_reason.is_none() && !pass.health.interrupted;
        let (now, acting) = (Instant::now(), sighted && self.leadership.is_held());
        if acting && !self.warned_of_priority {
            let warning = priority_warning(&pass.reports);
            self.warned_of_priority = warning.inspect(|text| tracing::warn!("{text}")).is_some();
        }

        let running = self.tracks.is_some();
        let mut tracks = self.tracks.take().unwrap_or_default();
        self.clean = sighted;
        for report in &pass.reports {
            let function = &report.plan.function;
            let arrived = || Track::new(function, running && acting);
            let track = tracks.entry(function.key.clone()).or_insert_with(arrived);
            if !track.is_of(function) {
                *track = arrived();
            }
            if acting {
                let next = track.next(report, self.pacing, now);
                self.tell(track.troubles(report, now));
                let wait = match next {
                    Next::Nothing => None,
                    Next::Wait(until) => Some(until),
                    Next::Write(rule, write) => {
                        self.due.push((rule, write));
                        None
                    }
                };
                self.wake = [self.wake, wait, track.drift_due(now)].into_iter().flatten().min();
            } else {
                track.pause();
            }
            self.clean &= report.verdict.sizing().is_some() && !(acting && track.has_failed());
        }
        if tracks.len() > pass.reports.len() {
            tracks.retain(|key, _| pass.evaluator.plans.get(key).is_some());
        }
        self.tracks = Some(tracks);
        self.due.sort_by_key(|(rule, _)| *rule);
        self.due.reverse();
    }

    fn tell(&mut self, notices: impl IntoIterator<Item = FunctionEvent>) {
        for notice in notices {
            notice.log();
            if self.notices.len() < MOST_NOTICES {
                self.notices.push_back(notice);
            }
        }
    }
}

//! Turns the changing ledger into a series of passes, on a thread of its own.
//!
//! Reviews and the reconciler read the latest, so neither ever waits for a calculation.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use tokio::sync::watch;

use crate::client::{Health, Store};
use autofission_core::{
    decide::{Decisions, decide},
    ledger::Staleness,
    plan::Settings,
    reclaim::{ClaimHistory, UndoneCut},
};

/// Changes that go on for longer than a burst, without a lull, are churn.
const BURST: Duration = Duration::from_secs(3);
const LULL: Duration = Duration::from_millis(100);

pub struct Pass {
    pub decisions: Decisions,
    pub health: Health,
    /// How long the oldest claim that surplus room could serve has waited.
    pub longest_claim_wait: Duration,
}

pub type Passes = watch::Receiver<Arc<Pass>>;

#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    /// The longest time between two passes.
    pub interval: Duration,
    /// How long a claim must last before its cut is due.
    pub yield_after: Duration,
}

impl Pass {
    /// `record_duration` is told how long each pass took, and `report_undone` of each cut that is
    /// undone. The thread ends with the last receiver.
    pub fn follow(
        store: Arc<Store>,
        settings: Arc<Settings>,
        schedule: Schedule,
        record_duration: impl Fn(Duration) + Send + 'static,
        report_undone: impl Fn(UndoneCut) + Send + 'static,
    ) -> std::io::Result<Passes> {
        let mut maker = PassMaker {
            store: store.clone(),
            settings,
            history: ClaimHistory::new(schedule.yield_after),
            epoch: Instant::now(),
            report_undone,
        };
        let mut last = Arc::new(maker.next_pass(None));
        let (sender, receiver) = watch::channel(last.clone());
        thread::Builder::new().name("passes".to_owned()).spawn(move || {
            let mut started = Instant::now();
            let mut last_lull = started;
            while !sender.is_closed() {
                let rested = Instant::now();
                let periodic = started + schedule.interval;
                let deadline = maker.next_deadline(&last).unwrap_or(periodic).min(periodic);
                store.wait_for_change(last.health, deadline);
                started = Instant::now();
                if started - rested > LULL {
                    last_lull = started;
                }
                last = Arc::new(maker.next_pass(Some(&last)));
                sender.send_replace(last.clone());
                let cost = started.elapsed();
                if last.is_synced() {
                    record_duration(cost);
                    thread::sleep(rest_after(cost, started - last_lull > BURST));
                }
            }
        })?;
        Ok(receiver)
    }

    /// Once true, it stays true.
    pub fn is_synced(&self) -> bool {
        !matches!(self.health.staleness, Some(Staleness::Unsynced(_)))
    }
}

/// Carries the history of claims from pass to pass. Every replica keeps one, so a new leader goes on
/// where the last stopped.
struct PassMaker<F> {
    store: Arc<Store>,
    settings: Arc<Settings>,
    history: ClaimHistory,
    /// The history's times count from this.
    epoch: Instant,
    report_undone: F,
}

impl<F: Fn(UndoneCut)> PassMaker<F> {
    fn next_pass(&mut self, last: Option<&Pass>) -> Pass {
        let (snapshot, health) = self.store.snapshot();
        if last.is_some_and(|last| last.health.interruptions != health.interruptions) {
            self.history.pause();
        }
        for cut in self.history.advance(&snapshot, self.epoch.elapsed()) {
            (self.report_undone)(cut);
        }
        let earlier = last.map(|last| &last.decisions);
        let decisions = decide(snapshot, &self.settings, &self.history, earlier);
        if decisions.unknown_reason().is_none() && !health.watch_down {
            self.history.record(&decisions);
        } else {
            self.history.pause();
        }
        let longest_claim_wait = self.history.longest_wait();
        Pass { decisions, health, longest_claim_wait }
    }

    /// When a pass is needed although nothing changes.
    fn next_deadline(&self, last: &Pass) -> Option<Instant> {
        let deadlines = [self.history.next_deadline(), last.decisions.next_refresh()];
        self.epoch.checked_add(deadlines.into_iter().flatten().min()?)
    }
}

/// A small cluster is followed at once and a busy one in batches, which churn makes longer. A large
/// one keeps most of its core for reviews.
fn rest_after(cost: Duration, churning: bool) -> Duration {
    let (times, longest) = if churning { (200, 250) } else { (100, 100) };
    (cost * times).min(Duration::from_millis(longest)).max(cost * 3).min(Duration::from_secs(2))
}

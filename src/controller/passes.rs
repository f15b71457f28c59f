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
    capacity::{Evaluator, Report, Settings},
    ledger::Staleness,
};

/// Changes that go on for longer than a burst, without a lull, are churn.
const BURST: Duration = Duration::from_secs(3);
const LULL: Duration = Duration::from_millis(100);

pub struct Pass {
    pub evaluator: Evaluator,
    pub reports: Arc<[Report]>,
    pub health: Health,
}

pub type Passes = watch::Receiver<Arc<Pass>>;

impl Pass {
    /// `record_duration` is told how long each pass took. The thread ends with the last receiver.
    pub fn follow(
        store: Arc<Store>,
        settings: Arc<Settings>,
        interval: Duration,
        record_duration: impl Fn(Duration) + Send + 'static,
    ) -> std::io::Result<Passes> {
        let mut last = Arc::new(Self::new(&store, &settings, None));
        let (sender, receiver) = watch::channel(last.clone());
        thread::Builder::new().name("passes".to_owned()).spawn(move || {
            let mut started = Instant::now();
            let mut last_lull = started;
            while !sender.is_closed() {
                let rested = Instant::now();
                store.wait_for_change(last.health, started + interval);
                started = Instant::now();
                if started - rested > LULL {
                    last_lull = started;
                }
                last = Arc::new(Self::new(&store, &settings, Some(&last)));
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

    fn new(store: &Store, settings: &Arc<Settings>, last: Option<&Self>) -> Self {
        let (snapshot, health) = store.snapshot();
        let mut evaluator =
            Evaluator::new(snapshot, settings, last.map(|last| &last.evaluator.plans));
        if let Some(last) = last {
            evaluator.inherit(&last.evaluator);
        }
        Self { reports: evaluator.reports().into(), evaluator, health }
    }
}

/// A small cluster is followed at once and a busy one in batches, which churn makes longer. A large
/// one keeps most of its core for reviews.
fn rest_after(cost: Duration, churning: bool) -> Duration {
    let (times, longest) = if churning { (200, 250) } else { (100, 100) };
    (cost * times).min(Duration::from_millis(longest)).max(cost * 3).min(Duration::from_secs(2))
}

//! The loop that makes each correction of an HPA once it is due.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use tokio::time::sleep_until;

use super::{
    held_hpa::hpas_out_of_reach,
    hpa_corrections::{Cause, Correction},
    lease::Leadership,
    passes::{Pass, Passes},
    write_rules::MIN_WRITE_INTERVAL,
    writer::{MAX_CONCURRENT_PATCHES, Writer},
};
use crate::telemetry::LogOnce;
use autofission_core::model::{HashMap, Key};

/// Fission needs a tenth of a second, unless its workers are all waiting for cold starts.
const TRAILING_GRACE: Duration = Duration::from_secs(5);
/// Also after a dry run's, which changes nothing.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_mins(1);

pub struct HpaCorrector {
    leadership: Leadership,
    /// By the HPA's key and its maximum, so that the grace starts again when Fission writes that.
    due_times: HashMap<(Key, u32), Instant>,
    failure_log: LogOnce,
    out_of_reach_log: LogOnce,
}

impl HpaCorrector {
    pub fn new(leadership: Leadership) -> Self {
        Self {
            leadership,
            due_times: HashMap::default(),
            failure_log: LogOnce::default(),
            out_of_reach_log: LogOnce::default(),
        }
    }

    /// Ends only if the passes do.
    pub async fn run(mut self, mut passes: Passes, writer: &Writer) {
        loop {
            let earliest = self.due_times.values().min().copied();
            let wake = earliest.unwrap_or_else(|| Instant::now() + Duration::from_hours(1));
            tokio::select! {
                changed = passes.changed() => {
                    if changed.is_err() {
                        return;
                    }
                }
                () = self.leadership.changed() => {}
                () = sleep_until(wake.into()) => {}
            }
            let pass = passes.borrow().clone();
            self.log_out_of_reach(&pass);
            let due = self.take_due(&pass, Instant::now());
            drop(pass);
            self.send(&due, writer).await;
        }
    }

    fn take_due(&mut self, pass: &Pass, now: Instant) -> Vec<Correction> {
        let earlier = std::mem::take(&mut self.due_times);
        let mut due = Vec::new();
        if pass.health.staleness.is_some() || pass.health.watch_down || !self.leadership.is_held() {
            return due;
        }
        for correction in Correction::all(&pass.evaluator) {
            let id = id_of(&correction);
            let time = match (earlier.get(&id), correction.cause) {
                (Some(time), _) => *time,
                (None, Cause::Trailing) => now + TRAILING_GRACE,
                (None, Cause::Released) => now,
            };
            self.due_times.insert(id, time);
            if time <= now {
                due.push(correction);
            }
        }
        due
    }

    async fn send(&mut self, due: &[Correction], writer: &Writer) {
        let leadership = &self.leadership;
        let sends = stream::iter(due).map(|correction| async move {
            (correction, writer.correct_hpa(correction, || leadership.is_held()).await)
        });
        let mut results = sends.buffer_unordered(MAX_CONCURRENT_PATCHES);
        while let Some((correction, result)) = results.next().await {
            let has_failed = result.is_err() || writer.is_dry_run();
            let pause = if has_failed { PAUSE_AFTER_FAILURE } else { MIN_WRITE_INTERVAL };
            self.due_times.insert(id_of(correction), Instant::now() + pause);
            let Err(failure) = result else {
                self.failure_log.clear();
                continue;
            };
            if self.failure_log.set(&format!("{:?}", failure.error.code())) {
                let function = &correction.patch.function.key;
                tracing::warn!(%function, "cannot set {}: {failure}", correction.describe());
            }
        }
    }

    fn log_out_of_reach(&mut self, pass: &Pass) {
        let Some(reason) = hpas_out_of_reach(&pass.evaluator) else {
            self.out_of_reach_log.clear();
            return;
        };
        if self.out_of_reach_log.set(&reason) {
            tracing::error!("nothing is written: {reason}");
        }
    }
}

fn id_of(correction: &Correction) -> (Key, u32) {
    let hpa = &correction.patch.base;
    (hpa.key.clone(), hpa.max_replicas)
}

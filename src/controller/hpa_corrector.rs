//! The loop that makes each correction of an HPA once it is due.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use tokio::time::sleep_until;

use super::{
    held_hpa::hpas_out_of_reach,
    hpa_corrections::{Cause, Correction},
    lease::Leadership,
    passes::{Pass, Passes},
    writer::{MAX_CONCURRENT_PATCHES, Writer},
};
use crate::telemetry::LogOnce;
use autofission_core::{
    decide::{Next, WriteLog, next_write},
    model::{HashMap, Key},
};

/// Fission needs a tenth of a second, unless its workers are all waiting for cold starts.
const TRAILING_GRACE: Duration = Duration::from_secs(5);
/// Also after a dry run's, which changes nothing.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_mins(1);

pub struct HpaCorrector {
    leadership: Leadership,
    /// By the HPA's key and its maximum, so that the grace starts again when Fission writes that.
    logs: HashMap<(Key, u32), WriteLog<Instant>>,
    wake_at: Option<Instant>,
    failure_log: LogOnce,
    out_of_reach_log: LogOnce,
}

impl HpaCorrector {
    pub fn new(leadership: Leadership) -> Self {
        Self {
            leadership,
            logs: HashMap::default(),
            wake_at: None,
            failure_log: LogOnce::default(),
            out_of_reach_log: LogOnce::default(),
        }
    }

    /// Ends only if the passes do.
    pub async fn run(mut self, mut passes: Passes, writer: &Writer) {
        loop {
            let wake = self.wake_at.unwrap_or_else(|| Instant::now() + Duration::from_hours(1));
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
        let earlier = std::mem::take(&mut self.logs);
        self.wake_at = None;
        let mut due = Vec::new();
        if pass.health.staleness.is_some() || pass.health.watch_down || !self.leadership.is_held() {
            return due;
        }
        for correction in Correction::all(&pass.decisions) {
            let id = id_of(&correction);
            let grace =
                if correction.cause == Cause::Trailing { TRAILING_GRACE } else { Duration::ZERO };
            let new = WriteLog { not_before: Some(now + grace), ..WriteLog::new(true) };
            let log = earlier.get(&id).copied().unwrap_or(new);
            self.logs.insert(id, log);
            match next_write(correction.change(), &log, now) {
                Next::Nothing => {}
                Next::WaitUntil(time) => {
                    self.wake_at = Some(time.min(self.wake_at.unwrap_or(time)));
                }
                Next::Write(_) => due.push(correction),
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
            let now = Instant::now();
            if let Some(log) = self.logs.get_mut(&id_of(correction)) {
                log.last_attempt = Some(now);
                log.not_before =
                    (result.is_err() || writer.is_dry_run()).then_some(now + PAUSE_AFTER_FAILURE);
            }
            self.wake_at = Some(now);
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
        let Some(reason) = hpas_out_of_reach(&pass.decisions) else {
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

//! Reads a cut's premises from the API server, since a watch can be silent or late and look well.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::premises::Premise;
use crate::{
    client::{Api, Store, list},
    telemetry::LogOnce,
};
use autofission_core::{
    ledger::Kind,
    model::{HashMap, Key},
};

/// For each cut.
const MAX_CONCURRENT_READS: usize = 8;
/// A sound watch has delivered a change, and a pass has seen it, well within this.
const MAX_LAG: Duration = Duration::from_secs(3);

pub enum Unconfirmed {
    /// The cluster is not as the pass saw it.
    Contradicted,
    /// With the pause that the API server asked for.
    Unread(Option<Duration>),
}

pub struct Confirmer {
    api: Api,
    store: Arc<Store>,
    contradictions: Mutex<HashMap<(Kind, Key), Contradiction>>,
    failure_log: Mutex<LogOnce>,
}

struct Contradiction {
    first: Instant,
    last: Instant,
}

impl Confirmer {
    pub fn new(api: Api, store: Arc<Store>) -> Self {
        Self { api, store, contradictions: Mutex::default(), failure_log: Mutex::default() }
    }

    pub async fn confirm(&self, premises: &[Premise]) -> Result<(), Unconfirmed> {
        let checks = stream::iter(premises).map(|premise| self.check(premise));
        let mut results = checks.buffer_unordered(MAX_CONCURRENT_READS);
        while let Some(result) = results.next().await {
            result?;
        }
        Ok(())
    }

    async fn check(&self, premise: &Premise) -> Result<(), Unconfirmed> {
        let (kind, key) = premise.subject();
        let live = match list(&self.api, &premise.query()).await {
            Ok((live, _)) => live,
            Err(error) => {
                let pause = error.requested_pause();
                if self.failure_log.lock().set(&format!("{:?}", error.code())) {
                    let failure = self.api.failure("list", kind.plural(), error);
                    tracing::warn!("{failure}. Until then no running replica is cut");
                }
                return Err(Unconfirmed::Unread(pause));
            }
        };
        self.failure_log.lock().clear();
        if premise.holds_in(&live) {
            self.contradictions.lock().remove(&(kind, key));
            return Ok(());
        }
        tracing::debug!("a cut waits: the view of {} is behind for {key}", kind.plural());
        if self.note_contradiction(kind, key) > MAX_LAG && self.store.distrust(kind) {
            tracing::warn!("the watch of {} is behind the cluster: listing again", kind.plural());
        }
        Err(Unconfirmed::Contradicted)
    }

    /// Returns how long it has lasted.
    fn note_contradiction(&self, kind: Kind, key: Key) -> Duration {
        let now = Instant::now();
        let mut contradictions = self.contradictions.lock();
        contradictions.retain(|_, earlier| now - earlier.last < MAX_LAG);
        let entry = contradictions.entry((kind, key));
        let contradiction = entry.or_insert(Contradiction { first: now, last: now });
        contradiction.last = now;
        now - contradiction.first
    }
}

//! Leader election by compare-and-swap on a Lease.
//!
//! Expiry is timed on the local clock, from the last change seen, so clocks need not agree. There is
//! no fencing, which is why every patch carries a `resourceVersion`.

use std::{
    convert::Infallible,
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
    time::{Duration, Instant},
};

use http::Method;
use k8s_openapi::{
    api::coordination::v1::Lease,
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use tokio::{
    sync::watch,
    time::{sleep_until, timeout},
};

use super::passes::Passes;
use crate::{
    client::{Api, ApiError, Health},
    telemetry::LogOnce,
};
use autofission_core::model::Key;

const LEASE_SECONDS: i32 = 15;
/// A leader that has not renewed for this long stops writing, before any other may start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_PERIOD: Duration = Duration::from_secs(2);
const RETRY_PERIOD: Duration = Duration::from_secs(1);
/// For one round of requests, so that a dead connection leaves time for more.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// A leader whose watch is down for this long gives way, although its view is not stale yet.
const MAX_WATCH_OUTAGE: Duration = Duration::from_secs(15);

/// The Pod's name, made unique for `hostNetwork` and for restarts.
pub fn identity() -> &'static str {
    static IDENTITY: LazyLock<String> = LazyLock::new(|| {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "autofission".to_owned());
        format!("{host}_{:016x}", RandomState::new().hash_one(0))
    });
    &IDENTITY
}

/// Until when this process may write. `None` is no election, and so always.
#[derive(Clone, Default)]
pub struct Leadership(Option<watch::Receiver<Option<Instant>>>);

impl Leadership {
    pub fn is_held(&self) -> bool {
        self.0.as_ref().is_none_or(|term| term.borrow().is_some_and(|end| Instant::now() < end))
    }

    pub async fn changed(&mut self) {
        if let Some(term) = &mut self.0
            && term.changed().await.is_ok()
        {
            return;
        }
        std::future::pending::<()>().await;
    }
}

pub struct Elector {
    api: Api,
    key: Key,
    term: watch::Sender<Option<Instant>>,
    /// The Lease's version, and when it was first seen.
    seen: Option<(Option<String>, Instant)>,
    /// How long the term of the other holder that was last seen lasts.
    other_holders_term: Option<Duration>,
}

/// What a replica's view of the cluster allows. Only a current one takes the Lease, so it stays free
/// while all are stale, and does not pass to and fro.
#[derive(Clone, Copy, PartialEq)]
enum Candidacy {
    Take,
    Keep,
    GiveUp,
}

impl Candidacy {
    fn of(health: Health, last_current: Instant) -> Self {
        if health.is_current() {
            Self::Take
        } else if health.staleness.is_none() && last_current.elapsed() < MAX_WATCH_OUTAGE {
            Self::Keep
        } else {
            Self::GiveUp
        }
    }
}

impl Elector {
    pub fn new(mut api: Api, key: Key) -> Self {
        api.timeout = api.timeout.min(REQUEST_TIMEOUT);
        Self { api, key, term: watch::Sender::new(None), seen: None, other_holders_term: None }
    }

    pub fn leadership(&self) -> Leadership {
        Leadership(Some(self.term.subscribe()))
    }

    pub async fn run(&mut self, mut passes: Passes) -> Infallible {
        // A leader that cannot read the cluster would only keep another from writing.
        let _ = passes.wait_for(|pass| pass.is_synced()).await;
        let leadership = self.leadership();
        let mut failure_log = LogOnce::default();
        let mut was_leader = false;
        let mut last_current = Instant::now();
        loop {
            let started = Instant::now();
            let candidacy = Candidacy::of(passes.borrow().health, last_current);
            match candidacy {
                Candidacy::Take => last_current = started,
                Candidacy::Keep => {}
                Candidacy::GiveUp => {
                    self.term.send_replace(None);
                }
            }
            let mut requested_pause = Duration::ZERO;
            match self.try_acquire_or_renew(candidacy).await {
                Ok(won) => {
                    self.term.send_replace(won.then_some(started + RENEW_DEADLINE));
                    failure_log.clear();
                }
                Err((_, error)) if error.code() == Some(409) => {}
                Err((verb, error)) => {
                    requested_pause = error.requested_pause().unwrap_or_default();
                    failure_log.warn(self.api.failure(verb, "leases", error).to_string());
                }
            }
            let is_leader = leadership.is_held();
            match (was_leader, is_leader) {
                (false, true) => tracing::info!("leading, by Lease {}", self.key),
                (true, false) if candidacy == Candidacy::GiveUp => {
                    tracing::warn!("no longer leading: the view of the cluster is not current");
                }
                (true, false) => tracing::warn!("no longer leading: writes stop"),
                _ => {}
            }
            was_leader = is_leader;
            // A leader that waited as asked would lose the Lease.
            let period = if is_leader { RENEW_PERIOD } else { RETRY_PERIOD.max(requested_pause) };
            sleep_until((started + period).into()).await;
        }
    }

    /// Lets another replica take over without waiting for the Lease to expire.
    pub async fn release(&self) {
        self.term.send_replace(None);
        let release = async {
            if self.try_release().await.is_ok() {
                return Ok(());
            }
            // A renewal that was cut off may have landed first.
            self.try_release().await
        };
        if !matches!(timeout(RENEW_PERIOD, release).await, Ok(Ok(()))) {
            tracing::debug!("could not release the Lease: it will expire");
        }
    }

    async fn try_release(&self) -> Result<(), ApiError> {
        let mut lease: Lease = self.api.get(&self.path()).await?;
        let holder = lease.spec.get_or_insert_default().holder_identity.take();
        if holder.as_deref() == Some(identity()) {
            self.api.send::<Lease>(Method::PUT, &self.path(), &lease).await?;
        }
        Ok(())
    }

    /// When this version of the Lease was first seen.
    fn observe(&mut self, version: Option<&String>) -> Instant {
        if let Some((seen_version, since)) = &self.seen
            && seen_version.as_ref() == version
        {
            return *since;
        }
        let now = Instant::now();
        self.seen = Some((version.cloned(), now));
        now
    }

    /// Returns whether this process holds the Lease now. An error comes with its verb.
    async fn try_acquire_or_renew(
        &mut self,
        candidacy: Candidacy,
    ) -> Result<bool, (&'static str, ApiError)> {
        let mut lease: Lease = match self.api.get(&self.path()).await {
            Err(error) if error.code() == Some(404) => {
                let name = Some(self.key.name.to_string());
                Lease { metadata: ObjectMeta { name, ..ObjectMeta::default() }, spec: None }
            }
            other => other.map_err(|error| ("get", error))?,
        };
        let version = lease.metadata.resource_version.clone();
        let since = self.observe(version.as_ref());

        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(jiff::Timestamp::now()));
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        self.other_holders_term = if version.is_some() {
            let seconds = spec.lease_duration_seconds.unwrap_or(LEASE_SECONDS).unsigned_abs();
            let is_held_by_another = !holder.is_empty() && holder != identity();
            is_held_by_another.then(|| Duration::from_secs(seconds.into()))
        } else {
            // The holder of a deleted Lease may not know yet, and goes on writing.
            self.other_holders_term.map(|term| term.min(RENEW_DEADLINE))
        };
        if self.other_holders_term.is_some_and(|term| since.elapsed() < term) {
            return Ok(false);
        }
        if holder == identity() && candidacy == Candidacy::GiveUp {
            self.try_release().await.map_err(|error| ("update", error))?;
            return Ok(false);
        }
        if holder != identity() {
            if candidacy != Candidacy::Take {
                return Ok(false);
            }
            self.term.send_replace(None);
            spec.holder_identity = Some(identity().to_owned());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(LEASE_SECONDS);
        let (verb, method, path) = match version {
            Some(_) => ("update", Method::PUT, self.path()),
            None => ("create", Method::POST, self.collection()),
        };
        let stored = self.api.send::<Lease>(method, &path, &lease).await;
        stored.map_err(|error| (verb, error))?;
        self.other_holders_term = None;
        Ok(true)
    }

    fn collection(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", self.key.namespace)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.key.name)
    }
}

//! The ledger that watches write to, and how current each kind in it is.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use autofission_core::{
    admission::pod::{BaseAdmissions, LedgerView, Patience},
    drain::DrainFailures,
    ledger::{Kind, Ledger, Object, Snapshot, Staleness, WatchEvent},
    model::{Pod, Tier},
    plan::Plans,
};

/// How often the watchers' thread shows that it runs.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);
/// Without a heartbeat for this long, the process was stopped or starved.
const MAX_STALL: Duration = Duration::from_secs(3);

pub struct Store {
    state: Mutex<State>,
    changed: Condvar,
    max_age: Duration,
    /// Tells a watcher that what it has delivered is not to be trusted.
    list_requests: BTreeMap<Kind, Notify>,
}

struct State {
    ledger: Ledger,
    /// Under the ledger's lock, so that a new base replica is always counted in one of the two.
    base_admissions: BaseAdmissions,
    /// Under that lock too, so that a failure is known before the Pod that showed it is gone.
    drain_failures: DrainFailures,
    /// The times in those two count from this.
    epoch: Instant,
    preempted_surplus_replicas: u64,
    /// A kind is absent until its first list.
    kinds: BTreeMap<Kind, SyncState>,
    /// The `resourceVersion` of each kind's last list or event.
    reached_versions: BTreeMap<Kind, u64>,
    /// When each kind was last listed because the API server contradicted it.
    distrusted: BTreeMap<Kind, Instant>,
    last_heartbeat: Instant,
    interruptions: u64,
    restores: u64,
    /// Whether anything has changed since the last snapshot.
    dirty: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum SyncState {
    Connected {
        last_sync: Instant,
    },
    Disconnected {
        last_sync: Instant,
    },
    /// Optional, and never listed or not served.
    Unreadable,
}

/// How far the ledger can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Health {
    /// `None` while every kind is synced and current.
    pub staleness: Option<Staleness>,
    /// Some watch is down. Its kind is not stale yet, but may be behind the others.
    pub watch_down: bool,
    /// Grows with each time in which changes went unseen, however short.
    pub interruptions: u64,
    /// Grows with each restore of etcd.
    pub restores: u64,
}

impl Health {
    pub fn is_current(self) -> bool {
        self.staleness.is_none() && !self.watch_down
    }
}

impl Store {
    pub fn new(max_age: Duration) -> Self {
        let seed = RandomState::new().hash_one(0) % u64::from(u32::MAX);
        let state = State {
            ledger: Ledger::default(),
            base_admissions: BaseAdmissions::new(seed.try_into().unwrap_or_default()),
            drain_failures: DrainFailures::default(),
            epoch: Instant::now(),
            preempted_surplus_replicas: 0,
            kinds: BTreeMap::new(),
            reached_versions: BTreeMap::new(),
            distrusted: BTreeMap::new(),
            last_heartbeat: Instant::now(),
            interruptions: 0,
            restores: 0,
            dirty: false,
        };
        let list_requests = Kind::ALL.iter().map(|kind| (*kind, Notify::new())).collect();
        Self { state: Mutex::new(state), changed: Condvar::new(), max_age, list_requests }
    }

    pub fn max_age(&self) -> Duration {
        self.max_age
    }

    pub(super) fn apply_list(&self, kind: Kind, objects: Vec<Object>) {
        self.apply(kind, |state| {
            for object in &objects {
                state.observe(object);
            }
            state.ledger.replace(kind, objects)
        });
    }

    pub(super) fn apply_event(&self, event: WatchEvent) {
        let mut state = self.state.lock();
        if let WatchEvent::Changed(object) = &event {
            state.observe(object);
        }
        if event.apply(&mut state.ledger) {
            self.notify(&mut state);
        }
    }

    pub(super) fn set_reached_version(&self, kind: Kind, version: Option<&str>) {
        let versions = &mut self.state.lock().reached_versions;
        match version.and_then(|version| version.parse().ok()) {
            Some(version) => versions.insert(kind, version),
            None => versions.remove(&kind),
        };
    }

    pub(super) fn reached_versions(&self) -> BTreeMap<Kind, u64> {
        self.state.lock().reached_versions.clone()
    }

    /// Has every kind listed again.
    pub(super) fn note_restore(&self) {
        self.state.lock().restores += 1;
        for kind in Kind::ALL {
            self.request_list(*kind);
        }
    }

    /// Has a kind listed again, at most once within the maximum age. Returns whether it will be.
    pub fn distrust(&self, kind: Kind) -> bool {
        let mut state = self.state.lock();
        if state.distrusted.get(&kind).is_some_and(|time| time.elapsed() < self.max_age) {
            return false;
        }
        state.distrusted.insert(kind, Instant::now());
        drop(state);
        self.request_list(kind);
        true
    }

    fn request_list(&self, kind: Kind) {
        self.mark_disconnected(kind);
        self.list_requests[&kind].notify_one();
    }

    pub(super) async fn list_requested(&self, kind: Kind) {
        self.list_requests[&kind].notified().await;
    }

    pub(super) fn heartbeat(&self) {
        let mut state = self.state.lock();
        state.notice_stall();
        state.last_heartbeat = Instant::now();
    }

    /// For a review that cannot wait for a pass. `None` while a list is being applied.
    pub fn try_review<T>(
        &self,
        plans: &Plans,
        received: Instant,
        review: impl FnOnce(&mut LedgerView, Patience) -> T,
    ) -> Option<T> {
        let mut state = self.state.try_lock_for(Duration::from_micros(200))?;
        let State { ledger, base_admissions: admissions, drain_failures, epoch, .. } = &mut *state;
        let patience = Patience { received: received - *epoch, now: epoch.elapsed() };
        Some(review(&mut LedgerView { plans, ledger, admissions, drain_failures }, patience))
    }

    /// With the time now, as they count it.
    pub fn drain_failures(&self) -> (DrainFailures, Duration) {
        let state = self.state.lock();
        (state.drain_failures.clone(), state.epoch.elapsed())
    }

    /// Those that the watch has seen since this process started.
    pub fn preempted_surplus_replicas(&self) -> u64 {
        self.state.lock().preempted_surplus_replicas
    }

    /// `edit` returns whether it changed the ledger.
    fn apply(&self, kind: Kind, edit: impl FnOnce(&mut State) -> bool) {
        let mut state = self.state.lock();
        let previous = state.kinds.insert(kind, SyncState::Connected { last_sync: Instant::now() });
        let was_current = match previous {
            Some(SyncState::Connected { last_sync }) => last_sync.elapsed() <= self.max_age,
            _ => false,
        };
        let ledger_changed = edit(&mut state);
        if ledger_changed || !was_current {
            self.notify(&mut state);
        }
    }

    /// Records that a watch is open and has caught up.
    pub(super) fn mark_connected(&self, kind: Kind) {
        self.apply(kind, |_| false);
    }

    pub(super) fn is_connected(&self, kind: Kind) -> bool {
        matches!(self.state.lock().kinds.get(&kind), Some(SyncState::Connected { .. }))
    }

    pub(super) fn mark_disconnected(&self, kind: Kind) {
        let mut state = self.state.lock();
        if let Some(&SyncState::Connected { last_sync }) = state.kinds.get(&kind) {
            state.kinds.insert(kind, SyncState::Disconnected { last_sync });
            if kind.affects_verdicts() {
                state.interruptions += 1;
            }
            self.notify(&mut state);
        }
    }

    /// Goes on without a kind. Returns false if it was readable before: to forget quotas would
    /// raise ceilings.
    pub(super) fn try_mark_unreadable(&self, kind: Kind) -> bool {
        let mut state = self.state.lock();
        if *state.kinds.entry(kind).or_insert(SyncState::Unreadable) != SyncState::Unreadable {
            return false;
        }
        if state.ledger.set_readable(kind, false) {
            self.notify(&mut state);
        }
        true
    }

    /// The cluster has no such API, and so no such objects.
    pub(super) fn mark_unserved(&self, kind: Kind) {
        let mut state = self.state.lock();
        let previous = state.kinds.insert(kind, SyncState::Unreadable);
        if state.ledger.replace(kind, Vec::new()) || previous != Some(SyncState::Unreadable) {
            self.notify(&mut state);
        }
    }

    pub(super) fn has_listed_essential_kinds(&self) -> bool {
        let state = self.state.lock();
        Kind::ALL.iter().all(|kind| !kind.is_essential() || state.kinds.contains_key(kind))
    }

    pub fn health(&self) -> Health {
        self.state.lock().health(self.max_age)
    }

    /// The longest that any kind has been silent.
    pub fn age(&self) -> Duration {
        let state = self.state.lock();
        let ages = verdict_kinds().filter_map(|kind| state.age(kind));
        ages.max().unwrap_or_default()
    }

    /// Blocks until something changes, the health differs from `known`, or the deadline passes.
    pub fn wait_for_change(&self, known: Health, deadline: Instant) {
        // Going stale is the one change that no event announces.
        let tick = (self.max_age / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
        let mut state = self.state.lock();
        while !state.dirty && state.health(self.max_age) == known && Instant::now() < deadline {
            self.changed.wait_until(&mut state, deadline.min(Instant::now() + tick));
        }
    }

    pub fn snapshot(&self) -> (Snapshot, Health) {
        let mut state = self.state.lock();
        state.dirty = false;
        // After a stop, this thread may be the first to run.
        state.notice_stall();
        let health = state.health(self.max_age);
        (state.ledger.snapshot(health.staleness), health)
    }

    fn notify(&self, state: &mut State) {
        state.dirty = true;
        self.changed.notify_one();
    }
}

impl State {
    fn notice_stall(&mut self) {
        if self.last_heartbeat.elapsed() > MAX_STALL {
            self.interruptions += 1;
        }
    }

    /// Before the ledger has this version of it.
    fn observe(&mut self, object: &Object) {
        match object {
            Object::Pod(pod) => self.observe_pod(pod),
            Object::Deployment(deployment) => {
                self.drain_failures.observe_deployment(deployment, self.epoch.elapsed());
            }
            _ => {}
        }
    }

    fn observe_pod(&mut self, pod: &Pod) {
        self.drain_failures.observe_pod(pod, self.epoch.elapsed());
        self.base_admissions.confirm(pod);
        if pod.is_preempted()
            && pod.info.tier == Some(Tier::Surplus)
            && self.ledger.pod(&pod.key).is_some_and(|known| !known.is_preempted())
        {
            self.preempted_surplus_replicas += 1;
        }
    }

    fn health(&self, max_age: Duration) -> Health {
        let watch_down = verdict_kinds()
            .any(|kind| matches!(self.kinds.get(&kind), Some(SyncState::Disconnected { .. })));
        Health {
            staleness: self.staleness(max_age),
            watch_down,
            interruptions: self.interruptions,
            restores: self.restores,
        }
    }

    fn staleness(&self, max_age: Duration) -> Option<Staleness> {
        if let Some(kind) = verdict_kinds().find(|kind| !self.kinds.contains_key(kind)) {
            return Some(Staleness::Unsynced(kind));
        }
        let stale = verdict_kinds().find(|kind| self.age(*kind).is_some_and(|age| age > max_age));
        stale.map(Staleness::Stale)
    }

    /// `None` if the kind was never listed.
    fn age(&self, kind: Kind) -> Option<Duration> {
        match self.kinds.get(&kind)? {
            SyncState::Connected { last_sync } | SyncState::Disconnected { last_sync } => {
                Some(last_sync.elapsed())
            }
            SyncState::Unreadable => None,
        }
    }
}

/// The kinds that verdicts depend on.
fn verdict_kinds() -> impl Iterator<Item = Kind> {
    Kind::ALL.iter().copied().filter(|kind| kind.affects_verdicts())
}

//! The ledger that watches write to, and how current each kind in it is.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use autofission_core::ledger::{Kind, Ledger, Snapshot, Staleness};

pub struct Store {
    state: Mutex<State>,
    changed: Condvar,
    max_age: Duration,
}

#[derive(Default)]
struct State {
    ledger: Ledger,
    /// Absent until a kind's first list.
    contacts: BTreeMap<Kind, Contact>,
    dirty: bool,
}

#[derive(Clone, Copy)]
enum Contact {
    Live(Instant),
    Lost(Instant),
    Unreadable,
}

/// How far the ledger can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Health {
    pub staleness: Option<Staleness>,
    /// Some watch is down. Its kind is not stale yet, but may be behind the others.
    pub interrupted: bool,
}

impl Store {
    pub fn new(max_age: Duration) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), max_age }
    }

    pub fn max_age(&self) -> Duration {
        self.max_age
    }

    /// Records news of a kind. `edit` returns whether it changed the ledger.
    pub fn hear(&self, kind: Kind, edit: impl FnOnce(&mut Ledger) -> bool) {
        self.update(|state| {
            let before = state.contacts.insert(kind, Contact::Live(Instant::now()));
            let steady = matches!(before, Some(Contact::Live(at)) if at.elapsed() <= self.max_age);
            edit(&mut state.ledger) || !steady
        });
    }

    /// Whether every essential kind has been listed.
    pub(super) fn has_essentials(&self) -> bool {
        let state = self.state.lock();
        Kind::ALL.iter().all(|kind| !kind.is_essential() || state.contacts.contains_key(kind))
    }

    pub fn lose(&self, kind: Kind) {
        self.update(|state| match state.contacts.get(&kind).copied() {
            Some(Contact::Live(at)) => state.contacts.insert(kind, Contact::Lost(at)).is_some(),
            _ => false,
        });
    }

    /// Goes on without a kind, unless it was readable before: to forget quotas would raise ceilings.
    pub fn go_without(&self, kind: Kind) -> bool {
        let mut never_read = false;
        self.update(|state| {
            let contact = state.contacts.entry(kind).or_insert(Contact::Unreadable);
            never_read = matches!(contact, Contact::Unreadable);
            never_read && state.ledger.set_readable(kind, false)
        });
        never_read
    }

    pub fn health(&self) -> Health {
        self.state.lock().health(self.max_age)
    }

    /// The longest that any kind has been silent.
    pub fn age(&self) -> Duration {
        let state = self.state.lock();
        let ages = state.relevant().filter_map(|(_, contact)| match contact? {
            Contact::Live(at) | Contact::Lost(at) => Some(at.elapsed()),
            Contact::Unreadable => None,
        });
        ages.max().unwrap_or_default()
    }

    /// Blocks until something changes, the health differs from `known`, or the deadline passes.
    pub fn wait(&self, known: Health, deadline: Instant) {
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
        let health = state.health(self.max_age);
        (state.ledger.snapshot(health.staleness), health)
    }

    fn update(&self, edit: impl FnOnce(&mut State) -> bool) {
        let mut state = self.state.lock();
        if edit(&mut state) {
            state.dirty = true;
            self.changed.notify_one();
        }
    }
}

impl State {
    fn relevant(&self) -> impl Iterator<Item = (Kind, Option<Contact>)> {
        let kinds = Kind::ALL.iter().filter(|kind| kind.affects_verdicts());
        kinds.map(|kind| (*kind, self.contacts.get(kind).copied()))
    }

    fn health(&self, max_age: Duration) -> Health {
        let unsynced = self.relevant().find(|(_, contact)| contact.is_none());
        let stale = self.relevant().find(|(_, contact)| {
            matches!(contact, Some(Contact::Live(at) | Contact::Lost(at)) if at.elapsed() > max_age)
        });
        Health {
            staleness: (unsynced.map(|(kind, _)| Staleness::Unsynced(kind)))
                .or(stale.map(|(kind, _)| Staleness::Stale(kind))),
            interrupted: self
                .relevant()
                .any(|(_, contact)| matches!(contact, Some(Contact::Lost(_)))),
        }
    }
}

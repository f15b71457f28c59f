//! Waiting for conditions.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a condition may take. It is only ever spent on a failure, so it allows for a busy machine.
pub const PATIENCE: Duration = Duration::from_mins(1);

fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let late = start.elapsed() >= limit;
        let found = probe();
        if found.is_some() || late {
            return found;
        }
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(100)));
    }
}

fn comes_true(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    poll(limit, || if holds() { Some(()) } else { None }).is_some()
}

/// The first value that `probe` gives within `limit`.
#[track_caller]
pub fn within<T>(limit: Duration, what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(limit, probe) else {
        panic!("waited {limit:?} in vain for {what}");
    };
    found
}

#[track_caller]
pub fn eventually_some<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    within(PATIENCE, what, probe)
}

#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    eventually_within(PATIENCE, what, holds);
}

#[track_caller]
pub fn eventually_within(limit: Duration, what: &str, holds: impl FnMut() -> bool) {
    assert!(comes_true(limit, holds), "waited {limit:?} in vain for {what}");
}

/// Waits for `read` to give `expected`, and shows the last reading if it never does.
#[track_caller]
#[allow(clippy::needless_pass_by_value, reason = "callers pass literals")]
pub fn eventually_eq<T: PartialEq + Debug>(what: &str, expected: T, mut read: impl FnMut() -> T) {
    let reached = comes_true(PATIENCE, || read() == expected);
    assert!(reached, "waited {PATIENCE:?} for {what} to be {expected:?}, but it is {:?}", read());
}

/// Asserts that a condition holds throughout `period`.
#[track_caller]
pub fn consistently(what: &str, period: Duration, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    let stopped = comes_true(period, || !holds());
    assert!(!stopped, "{what} stopped holding after {:?}", start.elapsed());
}

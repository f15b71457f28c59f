//! The requests in flight, and so when a drain is over.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

/// New connections still arrive for a moment after a replica begins to end.
const QUIET: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Activity {
    state: Mutex<State>,
    became_idle: Notify,
}

#[derive(Default)]
struct State {
    in_flight: usize,
    /// `None` until the drain starts.
    quiet_since: Option<Instant>,
}

/// A request is in flight until this is dropped.
pub struct InFlight {
    activity: Arc<Activity>,
    /// Whether its caller may send another on the same connection.
    pub leaves_connection_open: bool,
}

impl Activity {
    pub fn begin(self: &Arc<Self>) -> InFlight {
        let mut state = self.state.lock();
        state.in_flight += 1;
        state.restart_quiet();
        InFlight { activity: self.clone(), leaves_connection_open: false }
    }

    pub fn is_draining(&self) -> bool {
        self.state.lock().quiet_since.is_some()
    }

    /// Starts the drain, and returns once no request is in flight and none has begun for a while.
    pub async fn drain(&self) {
        self.state.lock().quiet_since = Some(Instant::now());
        loop {
            // A request that has arrived already is read first.
            tokio::task::yield_now().await;
            let State { in_flight, quiet_since } = *self.state.lock();
            let end = quiet_since.map_or_else(Instant::now, |since| since + QUIET);
            if in_flight > 0 {
                self.became_idle.notified().await;
            } else if Instant::now() < end {
                sleep_until(end).await;
            } else {
                return;
            }
        }
    }
}

impl State {
    fn restart_quiet(&mut self) {
        if let Some(since) = &mut self.quiet_since {
            *since = Instant::now();
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let mut state = self.activity.state.lock();
        state.in_flight -= 1;
        // A response that began before the drain could not say `close`, so its caller is likely to
        // send the next request on that connection at once.
        if self.leaves_connection_open {
            state.restart_quiet();
        }
        if state.in_flight == 0 && state.quiet_since.is_some() {
            self.activity.became_idle.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    /// When the drain ends, if it starts at 1 s and each request lasts from one time to another.
    async fn end_after(requests: &[(u64, u64)], leaves_connection_open: bool) -> u128 {
        let start = Instant::now();
        let activity = Arc::new(Activity::default());
        for &(from, to) in requests {
            let activity = activity.clone();
            tokio::spawn(async move {
                sleep(Duration::from_millis(from)).await;
                let mut request = activity.begin();
                request.leaves_connection_open = leaves_connection_open;
                sleep(Duration::from_millis(to - from)).await;
            });
        }
        sleep(Duration::from_secs(1)).await;
        activity.drain().await;
        start.elapsed().as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn it_ends_once_nothing_is_in_flight_and_nothing_has_begun_for_a_second() {
        assert_eq!(end_after(&[], false).await, 2000);
        assert_eq!(end_after(&[(0, 500)], false).await, 2000);
        assert_eq!(end_after(&[(0, 5000)], false).await, 5000);
        assert_eq!(end_after(&[(1900, 1950), (2800, 2850)], false).await, 3800);
        assert_eq!(end_after(&[(0, 5000), (4500, 4600)], false).await, 5500);
    }

    #[tokio::test(start_paused = true)]
    async fn a_connection_that_was_left_open_gets_a_second_for_its_next_request() {
        assert_eq!(end_after(&[(0, 5000)], true).await, 6000);
    }
}

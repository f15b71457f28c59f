//! The requests under way, shared out so that a slow namespace holds up no other.
//!
//! A tenant's own admission webhook can delay each write in its namespace until the timeout.

use std::time::Duration;

use futures::{
    StreamExt,
    future::{Join, Ready, join, ready},
    stream::FuturesUnordered,
};
use tokio::time::{Instant, sleep_until};

use autofission_core::model::{HashMap, Name};

/// A request that takes this long makes its namespace slow.
const SLOW_AFTER: Duration = Duration::from_millis(250);
/// Unless a prompt request of the namespace shows otherwise first.
const SLOW_FOR: Duration = Duration::from_mins(10);
/// Each slow namespace may have one request under way, until they have this many in all.
const MAX_SLOW_REQUESTS: usize = 64;

pub struct InFlight<F: Future> {
    /// The most requests of one namespace.
    width: usize,
    futures: FuturesUnordered<Join<Ready<u64>, F>>,
    /// The oldest is first.
    requests: Vec<Request>,
    next_id: u64,
    /// When each was last found slow.
    slow_namespaces: HashMap<Name, Instant>,
}

struct Request {
    id: u64,
    namespace: Name,
    started: Instant,
    /// Whether it counts among the slow requests, and so leaves its place to another.
    is_slow: bool,
}

impl<F: Future> InFlight<F> {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            futures: FuturesUnordered::new(),
            requests: Vec::new(),
            next_id: 0,
            slow_namespaces: HashMap::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// A namespace's first request has a higher limit, so that another's backlog does not delay it.
    pub fn has_room_for(&self, namespace: &Name) -> bool {
        let own = self.requests.iter().filter(|request| request.namespace == *namespace).count();
        let is_slow = self.slow_namespaces.contains_key(namespace);
        let alike = self.requests.iter().filter(|request| request.is_slow == is_slow).count();
        let limit = match (own, is_slow) {
            (0, true) => MAX_SLOW_REQUESTS,
            (0, false) => 2 * self.width,
            _ => self.width,
        };
        own < self.width && alike < limit
    }

    pub fn push(&mut self, namespace: Name, future: F) {
        let id = self.next_id;
        self.next_id += 1;
        let is_slow = self.slow_namespaces.contains_key(&namespace);
        self.requests.push(Request { id, namespace, started: Instant::now(), is_slow });
        self.futures.push(join(ready(id), future));
    }

    /// Waits until there may be more room: for a request's result, or with `None` for one to turn
    /// slow. Without requests it waits for ever.
    pub async fn next(&mut self) -> Option<F::Output> {
        let oldest_prompt = self.requests.iter().position(|request| !request.is_slow);
        let turns_slow = async {
            let Some(position) = oldest_prompt else { return std::future::pending().await };
            sleep_until(self.requests[position].started + SLOW_AFTER).await;
            position
        };
        tokio::select! {
            biased;
            Some((id, output)) = self.futures.next() => {
                self.finish(id);
                Some(output)
            }
            position = turns_slow => {
                self.requests[position].is_slow = true;
                self.mark_slow(self.requests[position].namespace.clone());
                None
            }
        }
    }

    fn finish(&mut self, id: u64) {
        let Some(position) = self.requests.iter().position(|request| request.id == id) else {
            return;
        };
        let request = self.requests.remove(position);
        if request.started.elapsed() < SLOW_AFTER {
            self.slow_namespaces.remove(&request.namespace);
        } else {
            self.mark_slow(request.namespace);
        }
    }

    fn mark_slow(&mut self, namespace: Name) {
        self.slow_namespaces.retain(|_, since| since.elapsed() < SLOW_FOR);
        self.slow_namespaces.insert(namespace, Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Sleep, sleep};

    use super::*;

    /// Starts requests of this duration while there is room, and returns how many.
    fn fill(in_flight: &mut InFlight<Sleep>, namespace: &str, millis: u64) -> usize {
        let namespace = Name::from(namespace);
        let mut started = 0;
        while in_flight.has_room_for(&namespace) {
            in_flight.push(namespace.clone(), sleep(Duration::from_millis(millis)));
            started += 1;
        }
        started
    }

    #[tokio::test(start_paused = true)]
    async fn a_backlog_leaves_room_for_the_first_request_of_others() {
        let mut in_flight = InFlight::new(4);
        let started = ["a", "b", "c", "d", "e", "f"].map(|name| fill(&mut in_flight, name, 10));
        assert_eq!(started, [4, 1, 1, 1, 1, 0]);
    }

    #[tokio::test(start_paused = true)]
    async fn slow_requests_leave_their_places_until_their_namespace_is_prompt_again() {
        let mut in_flight = InFlight::new(4);
        assert_eq!(fill(&mut in_flight, "slow", 10_000), 4);
        for _ in 0..4 {
            assert_eq!(in_flight.next().await, None);
        }
        assert_eq!(fill(&mut in_flight, "slow", 10_000), 0);
        assert_eq!(fill(&mut in_flight, "other", 10), 4);
        while !in_flight.is_empty() {
            assert_eq!(in_flight.next().await, Some(()));
        }

        // It is known to be slow now, and takes no place even for a moment.
        assert_eq!(fill(&mut in_flight, "slow", 10), 4);
        assert_eq!(fill(&mut in_flight, "other", 10), 4);
        while !in_flight.is_empty() {
            in_flight.next().await;
        }
        assert_eq!(fill(&mut in_flight, "slow", 10), 4);
        assert_eq!(fill(&mut in_flight, "other", 10), 1);
    }
}

//! Pods that come and go.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::Cluster;
use crate::world::Mould;

const BETWEEN_CHANGES: Duration = Duration::from_millis(50);
const MAX_PODS: usize = 40;

struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Cluster {
    /// Creates or deletes 20 bound Pods a second during `work`, so that each change alters a node.
    pub(super) fn with_churn<T>(&self, work: impl FnOnce() -> T) -> T {
        let stop = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| self.churn(&stop));
            let _stop = StopOnDrop(&stop);
            work()
        })
    }

    fn churn(&self, stop: &AtomicBool) {
        let api = &self.plane.api;
        let mould = Mould::new(&self.world.passer_by());
        let mut random = fastrand::Rng::with_seed(1);
        let mut pods = VecDeque::new();
        let mut due = Instant::now();
        for number in (0..).take_while(|_| !stop.load(Ordering::Relaxed)) {
            if random.usize(..MAX_PODS) < pods.len() {
                api.delete(&pods.pop_front().unwrap());
            } else {
                let pod = mould.cast(number, &self.world.node(random.usize(..)));
                pods.push_back(api.create(&serde_json::from_str::<Value>(&pod).unwrap()));
            }
            due += BETWEEN_CHANGES;
            thread::sleep(due.saturating_duration_since(Instant::now()));
        }
        for pod in pods {
            api.delete(&pod);
        }
    }
}

//! Tells an Unschedulable Pod that the scheduler is about to retry from one that is stuck.
//!
//! The Pod's condition is the same for both. What differs is that the first had no room until now.

use std::{sync::Arc, time::Duration};

use crate::model::{HashMap, Key, Pod};

/// Three times the scheduler's longest backoff.
const RETRY_WITHIN: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Default)]
pub struct Retries(Arc<HashMap<Key, Chance>>);

#[derive(Debug, Clone, Copy)]
enum Chance {
    Lacking,
    KeptUntil(Duration),
}

impl Retries {
    /// For a Pod that has room now.
    pub fn is_expected(&self, pod: &Pod, now: Duration) -> bool {
        match self.0.get(&pod.key) {
            Some(Chance::Lacking) => true,
            Some(Chance::KeptUntil(deadline)) => now < *deadline,
            None => false,
        }
    }

    pub fn deadlines(&self) -> impl Iterator<Item = Duration> {
        self.0.values().filter_map(|chance| match chance {
            Chance::Lacking => None,
            Chance::KeptUntil(deadline) => Some(*deadline),
        })
    }

    /// After a pass, with every Unschedulable Pod and whether it has room.
    pub fn observe<'a>(&mut self, pods: impl Iterator<Item = (&'a Pod, bool)>, now: Duration) {
        let mut chances = HashMap::default();
        for (pod, has_room) in pods {
            let chance = match (has_room, self.0.get(&pod.key)) {
                (false, _) => Chance::Lacking,
                (true, Some(Chance::Lacking)) => Chance::KeptUntil(now + RETRY_WITHIN),
                (true, Some(kept)) => *kept,
                (true, None) => continue,
            };
            chances.insert(pod.key.clone(), chance);
        }
        self.0 = Arc::new(chances);
    }
}

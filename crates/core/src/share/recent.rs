//! The shares that one pass hands to the next, for Functions far below their ceilings.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::outcome::Outcome;
use crate::{
    model::{HashMap, HashSet, Key},
    plan::Plan,
};

/// From this age shares are calculated again, a few in each pass.
const REFRESH_AFTER: Duration = Duration::from_secs(40);
/// All that are left then are, so that none gets a minute old.
const MAX_AGE: Duration = Duration::from_secs(55);

pub struct RecentShare {
    pub plan: Arc<Plan>,
    pub outcome: Outcome,
    pub calculated: Duration,
}

#[derive(Default)]
pub struct RecentShares {
    inherited: HashMap<Key, Arc<RecentShare>>,
    /// Those that this pass has used or calculated.
    current: Mutex<HashMap<Key, Arc<RecentShare>>>,
}

impl RecentShares {
    /// Leaves out the oldest shares, as many as take `fills` fills. `fill_of` tells apart the
    /// Functions that do not have a fill in common.
    pub fn after<'a>(
        earlier: &Self,
        now: Duration,
        fills: usize,
        fill_of: impl Fn(&Key) -> Option<&'a Key>,
    ) -> Self {
        let age = |share: &RecentShare| now.saturating_sub(share.calculated);
        let mut inherited = earlier.current.lock().clone();
        inherited.retain(|_, share| age(share) < MAX_AGE);

        let mut due = Vec::new();
        for (key, share) in inherited.iter().filter(|(_, share)| age(share) >= REFRESH_AFTER) {
            due.push((share.calculated, key.clone()));
        }
        due.sort();
        let mut chosen = HashSet::default();
        for (_, key) in &due {
            let fill = fill_of(key).unwrap_or(key);
            if chosen.len() < fills || chosen.contains(fill) {
                chosen.insert(fill);
                inherited.remove(key);
            }
        }
        Self { inherited, current: Mutex::default() }
    }

    /// The last share, unless it is due or the Function has been edited.
    pub fn get(&self, plan: &Plan) -> Option<&Arc<RecentShare>> {
        let share = self.inherited.get(&plan.function.key)?;
        if asks_the_same(&share.plan, plan) { Some(share) } else { None }
    }

    pub fn keep(&self, share: Arc<RecentShare>) {
        self.current.lock().insert(share.plan.function.key.clone(), share);
    }

    /// When the oldest share that was not calculated `now` is due.
    pub fn next_refresh(&self, now: Duration) -> Option<Duration> {
        let oldest = self.current.lock().values().map(|share| share.calculated).min()?;
        if oldest < now { Some(oldest + REFRESH_AFTER) } else { None }
    }
}

fn asks_the_same(earlier: &Plan, plan: &Plan) -> bool {
    let (Ok(earlier_replica), Ok(replica)) = (&earlier.replica, &plan.replica) else {
        return false;
    };
    earlier.owner == plan.owner
        && earlier.policy == plan.policy
        && earlier.function.min_scale == plan.function.min_scale
        && earlier_replica.info == replica.info
}

//! One scenario, second by second. Seconds in which nothing would happen are skipped.

use fastrand::Rng;

use super::{
    deployment, hpa,
    outcome::{Outcome, Property},
    reconciler::Reconciler,
    replica_set::{self, MAX_BACKOFF},
    scheduler,
    victims::Victims,
    waiting::Waiting,
};
use crate::testing::{
    cluster_model::cluster::Cluster,
    scenario::{Scenario, ZONE_LABEL},
};

/// Longer than a claim's suspension, and than any pause of a ReplicaSet.
const QUIET: u64 = MAX_BACKOFF + 100;
/// A cluster that still changes this long after an arrival will never rest.
const RESTLESS: u64 = 4 * MAX_BACKOFF;

struct Run {
    cluster: Cluster,
    reconciler: Reconciler,
    hpa_period: u64,
    rng: Rng,
    last_change: u64,
    victims: Victims,
    waiting: Waiting,
    outcome: Outcome,
    is_restless: bool,
}

/// It ends at the first violation.
pub fn run(seed: u64, traced: bool) -> Outcome {
    let scenario = Scenario::new(seed);
    let mut run = Run {
        cluster: Cluster::new(&scenario, traced),
        reconciler: Reconciler::new(&scenario),
        hpa_period: scenario.hpa_period,
        rng: Rng::with_seed(!seed),
        last_change: 0,
        victims: Victims::default(),
        waiting: Waiting::default(),
        outcome: Outcome::default(),
        is_restless: false,
    };
    run.cluster.trace(format_args!("{:?}", Scenario { arrivals: Vec::new(), ..scenario.clone() }));
    for arrival in &scenario.arrivals {
        match arrival.after {
            Some(seconds) => run.run_until(run.cluster.now + seconds),
            None => run.come_to_rest(),
        }
        if run.is_over() {
            return run.outcome;
        }
        run.cluster.apply(&arrival.change);
        run.last_change = run.cluster.now;
    }
    run.come_to_rest();
    run.outcome.add("writes", run.reconciler.writes);
    run.outcome
}

impl Run {
    fn run_until(&mut self, end: u64) {
        while self.cluster.now < end && !self.is_over() {
            let next = self.step();
            self.cluster.now = next.unwrap_or(end).clamp(self.cluster.now + 1, end);
        }
    }

    fn come_to_rest(&mut self) {
        let start = self.cluster.now;
        while self.cluster.now < self.last_change + QUIET {
            self.run_until(self.last_change + QUIET);
            if self.last_change > start + RESTLESS {
                self.end_restless(start);
            }
            if self.is_over() {
                return;
            }
        }
        self.waiting.check_at_rest(&self.cluster, &mut self.outcome);
    }

    fn is_over(&self) -> bool {
        self.is_restless || self.outcome.violation.is_some()
    }

    /// The scheduler honours a nomination on its own node alone. So a Pod with zone anti-affinity
    /// can preempt a replica for ever, as its successor lands next door, whatever the ceiling.
    fn end_restless(&mut self, start: u64) {
        self.is_restless = true;
        let chases_a_replica = self.cluster.pods.iter().any(|pod| {
            let anti_affinity = &self.cluster.template(pod).anti_affinity;
            pod.nominated.is_some() && matches!(anti_affinity, Some((ZONE_LABEL, _)))
        });
        if chases_a_replica {
            self.outcome.add("seeds in which the scheduler preempts for ever", 1);
        } else {
            self.outcome.violate(Property::WritesStop, format!("restless since {start}"));
        }
    }

    /// One second. Returns the next in which something may happen.
    fn step(&mut self) -> Option<u64> {
        let version = self.cluster.version;
        self.cluster.remove_terminated_pods();
        let next_scale = hpa::sync(&mut self.cluster, self.hpa_period);
        deployment::sync(&mut self.cluster);
        for pod in replica_set::sync(&mut self.cluster) {
            self.victims.check_ending(&self.cluster, &pod, &mut self.outcome);
        }
        // The reconciler and the scheduler race.
        if self.rng.u8(..4) == 0 {
            self.reconcile();
        }
        let scheduled = scheduler::sync(&mut self.cluster, &mut self.rng);
        self.outcome.add("Pods preempted", scheduled.preempted as u64);
        self.victims.note_starts(&self.cluster, &scheduled.bound);
        let next_write = self.reconcile();

        let now = self.cluster.now;
        if self.cluster.version != version {
            self.last_change = now;
        }
        if self.last_change == now {
            self.waiting.observe(&self.cluster, &mut self.outcome);
            return Some(now + 1);
        }
        let next_removal = self.cluster.pods.iter().filter_map(|pod| pod.gone_at).min();
        let next_retry = replica_set::next_retry(&self.cluster);
        let deadline = self.reconciler.next_deadline();
        [next_scale, next_write, next_removal, next_retry, deadline].into_iter().flatten().min()
    }

    /// Returns when a write that has to wait is due.
    fn reconcile(&mut self) -> Option<u64> {
        if let Some(pass) = self.reconciler.pass(&self.cluster) {
            self.outcome.add("passes", 1);
            self.victims.check_pass(&self.cluster, pass, &mut self.outcome);
        }
        self.reconciler.write(&mut self.cluster)
    }
}

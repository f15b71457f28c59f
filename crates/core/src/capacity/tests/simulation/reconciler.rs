//! The controller's loop around the planner: a pass, then marks on victims and `MaxScale`.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::watch::Watch;
use crate::{
    capacity::{ClaimHistory, Evaluator, Report, Settings, Sharing, Sizing, UndoneCut},
    testing::{
        cluster_model::cluster::{BASE, Cluster, RUNTIME, SURPLUS},
        scenario::Scenario,
    },
};

/// The default of `--yield-seconds`.
pub const YIELD_SECONDS: u64 = 15;
/// The least time between two writes to one Function.
pub const WRITE_INTERVAL: u64 = 2;

pub struct Reconciler {
    watch: Watch,
    settings: Arc<Settings>,
    history: ClaimHistory,
    pub latest: Option<Pass>,
    /// By workload.
    last_writes: HashMap<usize, u64>,
    pub writes: u64,
}

pub struct Pass {
    pub evaluator: Evaluator,
    reports: Vec<Report>,
    pub undone: Vec<UndoneCut>,
}

impl Pass {
    /// Each with the position of its workload.
    pub fn sizings<'a>(&'a self, cluster: &Cluster) -> Vec<(usize, &'a Sizing)> {
        let mut sizings = Vec::new();
        for report in &self.reports {
            if let Some(sizing) = report.verdict.sizing() {
                sizings.push((cluster.workload_named(&report.plan.function.key.name), sizing));
            }
        }
        sizings
    }
}

impl Reconciler {
    pub fn new(scenario: &Scenario) -> Self {
        let mut settings = Settings::default();
        if scenario.fair_sharing {
            settings.sharing = Sharing::Fair;
        }
        if scenario.tiers {
            settings.tiers.base_class = Some(BASE.name.into());
            settings.tiers.surplus_class = Some(SURPLUS.name.into());
            settings.tiers.burst_class = Some(RUNTIME.name.into());
        }
        Self {
            watch: Watch::new(),
            settings: Arc::new(settings),
            history: ClaimHistory::new(Duration::from_secs(YIELD_SECONDS)),
            latest: None,
            last_writes: HashMap::new(),
            writes: 0,
        }
    }

    /// When a pass is needed although nothing changes.
    pub fn next_deadline(&self) -> Option<u64> {
        Some(self.history.next_deadline()?.as_secs())
    }

    /// Makes one if the ledger has changed or a deadline has come.
    pub fn pass(&mut self, cluster: &Cluster) -> Option<&Pass> {
        let changed = self.watch.sync(cluster);
        if !changed && self.next_deadline().is_none_or(|deadline| deadline > cluster.now) {
            return None;
        }
        let snapshot = self.watch.ledger.snapshot(None);
        let undone = self.history.advance(&snapshot, Duration::from_secs(cluster.now));
        let evaluator = match &self.latest {
            Some(pass) => pass.evaluator.next(snapshot, &self.history),
            None => Evaluator::with_history(snapshot, &self.settings, &self.history),
        };
        let reports = evaluator.reports();
        if evaluator.unknown_reason().is_some() {
            self.history.pause();
        } else {
            self.history.record(&evaluator, &reports);
        }
        Some(self.latest.insert(Pass { evaluator, reports, undone }))
    }

    /// Returns when a write that has to wait is due.
    pub fn write(&mut self, cluster: &mut Cluster) -> Option<u64> {
        let mut next = None;
        for (workload, sizing) in self.latest.as_ref()?.sizings(cluster) {
            self.writes += mark_victims(cluster, workload, sizing);
            let function = cluster.workloads[workload].function.as_mut().unwrap();
            if function.max_scale == sizing.due_ceiling {
                continue;
            }
            let last_write = self.last_writes.get(&workload);
            if last_write.is_some_and(|last| cluster.now < last + WRITE_INTERVAL) {
                next = Some(cluster.now + 1);
                continue;
            }
            function.max_scale = sizing.due_ceiling;
            self.last_writes.insert(workload, cluster.now);
            self.writes += 1;
            cluster.changed(format_args!(
                "MaxScale of f{workload} is {}: capacity {}, running {}, limited by {}",
                sizing.due_ceiling, sizing.capacity, sizing.running, sizing.limited_by
            ));
        }
        next
    }
}

/// Puts each due victim's cost below that of the Function's other Pods. Returns the patches made.
fn mark_victims(cluster: &mut Cluster, workload: usize, sizing: &Sizing) -> u64 {
    let mut victims = Vec::new();
    for cut in sizing.cuts.iter().filter(|cut| cut.due) {
        let pods = cut.victims.iter().filter_map(|victim| cluster.pod_named(&victim.key.name));
        victims.extend(pods.copied());
    }
    if victims.is_empty() {
        return 0;
    }
    let siblings = cluster.pods.iter().filter(|pod| pod.workload == workload && pod.is_live());
    let others = siblings.filter(|pod| !victims.contains(pod));
    let lowest = others.map(|pod| pod.deletion_cost).fold(0, i32::min);
    victims.retain(|victim| victim.deletion_cost >= lowest);
    for victim in &victims {
        cluster.pod_mut(victim.id).deletion_cost = lowest - 1;
        let name = cluster.pod_name(victim);
        cluster.changed(format_args!("{name} is marked"));
    }
    victims.len() as u64
}

//! The controller's loop around the planner: a pass, then marks on victims and `MaxScale`.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::watch::Watch;
use crate::{
    decide::{
        Action, Change, Decisions, Marks, Next, Repair, Replacements, Sizing, WriteLog, decide,
        next_write, repairs,
    },
    model::Tier,
    plan::{Settings, Sharing},
    reclaim::{ClaimHistory, UndoneCut},
    testing::{
        cluster_model::cluster::{BASE, Cluster, RELEASED, RUNTIME, SURPLUS},
        scenario::Scenario,
    },
};

/// The default of `--yield-seconds`.
pub const YIELD_SECONDS: u64 = 15;
/// The default of `--settle-seconds`.
const SETTLE: Duration = Duration::from_mins(5);

pub struct Reconciler {
    watch: Watch,
    settings: Arc<Settings>,
    history: ClaimHistory,
    pub latest: Option<Pass>,
    /// By workload.
    logs: HashMap<usize, WriteLog<Duration>>,
    replacements: Replacements,
    pub writes: u64,
}

pub struct Pass {
    pub decisions: Decisions,
    pub undone: Vec<UndoneCut>,
}

impl Pass {
    /// Each with the position of its workload.
    pub fn sizings<'a>(&'a self, cluster: &Cluster) -> Vec<(usize, &'a Sizing)> {
        let mut sizings = Vec::new();
        for report in self.decisions.reports.iter() {
            if let Some(sizing) = report.verdict.sizing() {
                sizings.push((cluster.workload_named(&report.plan.function.key.name), sizing));
            }
        }
        sizings
    }
}

impl Reconciler {
    pub fn new(scenario: &Scenario) -> Self {
        let sharing = if scenario.fair_sharing { Sharing::Fair } else { Sharing::Independent };
        let mut settings = Settings { sharing, ..Settings::default() };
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
            logs: HashMap::new(),
            replacements: Replacements::default(),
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
        let earlier = self.latest.as_ref().map(|pass| &pass.decisions);
        let decisions = decide(snapshot, &self.settings, &self.history, earlier);
        if decisions.unknown_reason().is_some() {
            self.history.pause();
        } else {
            self.history.record(&decisions);
        }
        Some(self.latest.insert(Pass { decisions, undone }))
    }

    pub fn repair(&mut self, cluster: &mut Cluster) {
        let Some(pass) = &self.latest else { return };
        let now = Duration::from_secs(cluster.now);
        for Repair { pod, action } in repairs(&pass.decisions, &mut self.replacements, now) {
            let Some(mut pod) = cluster.pod_named(&pod.name).copied() else { continue };
            match action {
                Action::MakeBase => {
                    (pod.tier, pod.deletion_cost) = (Some(Tier::Base), 1_000_000_000);
                }
                Action::EndFirst => pod.deletion_cost = -1,
                Action::Release => pod.revision = RELEASED,
                Action::Delete { grace_seconds, why } => {
                    let grace =
                        grace_seconds.map_or(cluster.template(&pod).grace_seconds, u64::from);
                    if pod.gone_at.is_none_or(|gone_at| gone_at > cluster.now + grace) {
                        cluster.delete_within(&pod, grace, why);
                    }
                    continue;
                }
            }
            *cluster.pod_mut(pod.id) = pod;
            cluster.changed(format_args!("{action:?} for Pod {}", pod.id));
        }
    }

    /// Returns when a write that has to wait is due.
    pub fn write(&mut self, cluster: &mut Cluster) -> Option<u64> {
        let mut next = None;
        let decisions = &self.latest.as_ref()?.decisions;
        let now = Duration::from_secs(cluster.now);
        for report in decisions.reports.iter() {
            let workload = cluster.workload_named(&report.plan.function.key.name);
            let stored = cluster.workloads[workload].function.as_ref().unwrap().max_scale;
            let Some(change) = Change::of(report, stored, SETTLE) else { continue };
            if let Some(marks) = Marks::new(decisions, report) {
                self.writes += mark(cluster, &marks);
            }
            let log = self.logs.entry(workload).or_insert(WriteLog::new(true));
            match next_write(change, log, now) {
                Next::Nothing => log.new_or_edited = false,
                Next::WaitUntil(time) => {
                    let second = time.as_secs() + u64::from(time.subsec_nanos() > 0);
                    next = Some(second.min(next.unwrap_or(second)));
                }
                Next::Write(urgency) => {
                    log.record(urgency, change.wanted > stored, now);
                    cluster.workloads[workload].function.as_mut().unwrap().max_scale =
                        change.wanted;
                    self.writes += 1;
                    let due = &report.verdict.sizing().unwrap().due;
                    cluster.changed(format_args!("MaxScale of f{workload} is {due:?}"));
                }
            }
        }
        next
    }
}

/// Returns the patches made.
fn mark(cluster: &mut Cluster, marks: &Marks) -> u64 {
    let mut patches = 0;
    for key in &marks.pods {
        let Some(pod) = cluster.pod_named(&key.name).copied() else { continue };
        if pod.deletion_cost != marks.cost {
            cluster.pod_mut(pod.id).deletion_cost = marks.cost;
            cluster.changed(format_args!("{} is marked", key.name));
            patches += 1;
        }
    }
    patches
}

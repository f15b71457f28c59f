//! Seeds of the claims simulation on the real control plane, judged by the same exhaustive search.

use std::time::{Duration, Instant};

use autofission_core::testing::{
    cluster_model::{
        admission,
        cluster::Cluster,
        oracle::{self, Surplus},
        waiters::{rollouts, waiters},
    },
    scenario::{Change, Scenario, seeds},
};

use super::{replay_cluster as real, rig::Rig};
use test_support::{Object, PodRecord, eventually_within};

const SEEDS: &str = "AUTOFISSION_TEST_REPLAY_SEEDS";
/// Longer than the yield wait, the pause between two writes and the HPA's period together.
const QUIET: Duration = Duration::from_secs(5);
/// A ReplicaSet that a quota has long refused is slow to try again.
const PATIENCE: Duration = Duration::from_mins(4);

struct Replay {
    rig: Rig,
    /// Its Pods and ReplicaSets are those last read from the API server.
    model: Cluster,
}

#[test]
fn seeded_scenarios_come_to_rest_with_every_claim_served() {
    for seed in seeds(SEEDS, 1..2) {
        println!("seed {seed}");
        let scenario = Scenario::new(seed);
        let model = Cluster::new(&scenario, true);
        let mut replay = Replay { rig: real::start(&scenario), model };
        // Arrivals that overlap in the simulation come at once here.
        for together in scenario.arrivals.chunk_by(|_, next| next.after.is_some()) {
            let changes: Vec<_> = together.iter().map(|arrival| &arrival.change).collect();
            replay.play(&changes);
        }
    }
}

impl Replay {
    fn play(&mut self, changes: &[&Change]) {
        let start = Instant::now();
        self.model.pods = real::read_pods(&self.rig, &self.model);
        for change in changes {
            self.model.apply(change);
            real::apply(&self.rig, change);
        }
        let bounds = match changes {
            [Change::AddService(service)] if service.replicas == 1 => Some(self.fewest_by_node()),
            _ => None,
        };
        self.come_to_rest();

        let ended = self.ended_by_replica_sets(start);
        println!("       at rest after {:?}; scaled down: {}", start.elapsed(), ended.len());
        for pod in ended.iter().filter(|pod| pod.is_base()) {
            let is_explained = |change: &&Change| match change {
                Change::Demand(function, _) | Change::UpdateCode(function) => {
                    pod.labels["functionName"] == *function
                }
                Change::RemoveNode(node) => pod.node.as_ref() == Some(node),
                _ => false,
            };
            let is_replaced = self.is_from_an_earlier_revision(pod);
            assert!(is_replaced || changes.iter().any(is_explained), "{} was base", pod.name);
        }
        if let Some(bounds) = bounds {
            let service = self.model.workloads.len() - 1;
            let pod = self.model.pods.iter().find(|pod| pod.workload == service);
            let most = pod.and_then(|pod| bounds[pod.node?]).unwrap_or(0);
            assert!(ended.len() <= most, "{most} victims would do: {ended:#?}");
        }
    }

    /// For the Pod of the service that has just been added.
    fn fewest_by_node(&self) -> Vec<Option<usize>> {
        let pod = admission::next_pod(&self.model, self.model.workloads.len() - 1, 0);
        let surplus = Surplus::for_claimant(&self.model, &self.model.pods, &pod);
        if !oracle::is_claimant(&self.model, &pod) {
            return vec![None; self.model.nodes.len()];
        }
        (0..self.model.nodes.len()).map(|node| surplus.fewest_to_start_on(&pod, node)).collect()
    }

    /// Waits until nothing is left that surplus room could serve, and nothing is written.
    fn come_to_rest(&mut self) {
        let mut last_seen = Vec::new();
        let mut quiet_since = Instant::now();
        eventually_within(PATIENCE, "every claim to be served, and the writes to stop", || {
            let objects = ["Function", "Pod"].into_iter().flat_map(|kind| self.rig.api.list(kind));
            let versions: Vec<_> = objects.map(|object| object.version().to_owned()).collect();
            if versions != last_seen {
                last_seen = versions;
                quiet_since = Instant::now();
            }
            if quiet_since.elapsed() < QUIET {
                return false;
            }
            real::read_replica_sets(&self.rig, &mut self.model);
            self.model.pods = real::read_pods(&self.rig, &self.model);
            let can_be_served = waiters(&self.model).iter().any(|(_, is_servable)| *is_servable);
            let can_roll = rollouts(&self.model).iter().any(|(_, is_servable)| *is_servable);
            !can_be_served && !can_roll
        });
    }

    /// The managed Functions' running replicas that have ended, but not by preemption.
    fn ended_by_replica_sets(&self, since: Instant) -> Vec<PodRecord> {
        let mut ended = Vec::new();
        for workload in self.model.workloads.iter().filter(|each| each.managed_floor().is_some()) {
            ended.extend(self.rig.ended_since(&workload.template.name, since));
        }
        ended.retain(|pod| !pod.preempted);
        ended
    }

    /// A rollout that had to wait may go on with any later arrival.
    fn is_from_an_earlier_revision(&self, pod: &PodRecord) -> bool {
        let running = self.rig.running(pod.labels["functionName"].as_str().unwrap());
        let hash = &pod.labels["pod-template-hash"];
        running.iter().any(|sibling| sibling.labels["pod-template-hash"] != *hash)
    }
}

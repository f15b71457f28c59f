//! The promise as the judge. Each seed runs twice, with mishaps between its arrivals: as it is, and
//! with the Functions held at their base. Whatever starts there must start here, and no Pod but a
//! replica may end here that does not end there.
//!
//! Which node the scheduler picks decides what fits later, with or without us. So the second run
//! prefers the nodes of the first, and in both each change waits for the last to come to rest.

use fastrand::Rng;

use super::{
    deployment, hpa,
    reconciler::Reconciler,
    replica_set::{self, MAX_BACKOFF},
    scheduler,
};
use crate::{
    model::Tier,
    testing::{
        cluster_model::cluster::{Cluster, Pod, SURPLUS, count},
        scenario::{BUSY, Change, Scenario, Size, seeds},
    },
};

/// Longer than a claim's suspension, and than any pause of a ReplicaSet.
const QUIET: u64 = MAX_BACKOFF + 100;

/// Functions go by their position.
#[derive(Debug, Clone)]
enum Step {
    Arrival(Change, &'static str),
    MinScale(usize, u32),
    OptIn(usize, bool),
    /// The Function's demand changes while the Pod webhook is down.
    Outage(usize, u32),
    /// The same while its oldest replica is not Ready, which a scale-down ends first.
    Unready(usize, u32),
}

fn steps(scenario: &Scenario, seed: u64) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    let mut steps = Vec::new();
    for arrival in &scenario.arrivals {
        let kinds = ["Deployment", "StatefulSet", "Job", "ReplicaSet"];
        steps.push(Step::Arrival(arrival.change.clone(), kinds[rng.usize(..4)]));
        let function = rng.usize(..scenario.functions.len().min(2));
        steps.extend(match rng.u8(..8) {
            0 | 1 => Some(Step::MinScale(function, rng.u32(..4))),
            2 => Some(Step::OptIn(function, rng.bool())),
            3 => Some(Step::Outage(function, BUSY)),
            4 => Some(Step::Unready(function, rng.u32(1..3))),
            _ => None,
        });
    }
    steps
}

struct Run {
    cluster: Cluster,
    /// `None` holds the Functions at their base.
    reconciler: Option<Reconciler>,
    hpa_period: u64,
    rng: Rng,
}

impl Run {
    fn new(scenario: &Scenario, seed: u64, traced: bool) -> Self {
        Self {
            cluster: Cluster::new(scenario, traced),
            reconciler: scenario.tiers.then(|| Reconciler::new(scenario)),
            hpa_period: scenario.hpa_period,
            rng: Rng::with_seed(seed),
        }
    }

    /// Returns whether it has come to rest.
    fn take(&mut self, step: &Step) -> bool {
        let is_held = self.reconciler.is_none();
        let cluster = &mut self.cluster;
        cluster.changed(format_args!("== {step:?}"));
        match *step {
            Step::Arrival(ref change, kind) => {
                cluster.apply(change);
                if let Change::AddService(_) = change {
                    cluster.workloads.last_mut().unwrap().kind = kind;
                }
            }
            Step::MinScale(index, min_scale) => {
                let function = cluster.workloads[index].function.as_mut().unwrap();
                function.spec.min_scale = min_scale;
                function.max_scale = function.max_scale.max(min_scale);
            }
            Step::OptIn(index, managed) => {
                cluster.workloads[index].function.as_mut().unwrap().spec.managed = managed;
            }
            Step::Outage(index, demand) | Step::Unready(index, demand) => {
                cluster.workloads[index].function.as_mut().unwrap().demand = demand;
                cluster.webhook_is_down = matches!(step, Step::Outage(..));
                let oldest = cluster.pods.iter_mut().find(|pod| pod.workload == index);
                if let (Some(pod), Step::Unready(..)) = (oldest, step) {
                    pod.unready = true;
                }
            }
        }
        // Here a Function's own `MaxScale` is its base.
        for function in cluster.workloads.iter_mut().filter_map(|each| each.function.as_mut()) {
            if is_held || !function.spec.managed {
                function.max_scale = function.spec.floor();
            }
        }
        self.come_to_rest(100);
        self.cluster.webhook_is_down = false;
        self.cluster.pods.iter_mut().for_each(|pod| pod.unready = false);
        self.come_to_rest(5 * QUIET)
    }

    fn come_to_rest(&mut self, within: u64) -> bool {
        let (start, mut last_change) = (self.cluster.now, self.cluster.now);
        while self.cluster.now < last_change + QUIET && self.cluster.now < start + within {
            let cluster = &mut self.cluster;
            let version = cluster.version;
            cluster.remove_terminated_pods();
            hpa::sync(cluster, self.hpa_period);
            deployment::sync(cluster);
            replica_set::sync(cluster);
            scheduler::sync(cluster, &mut self.rng);
            if let Some(reconciler) = &mut self.reconciler {
                reconciler.pass(cluster);
                reconciler.write(cluster);
                reconciler.repair(cluster);
            }
            if cluster.version != version {
                last_change = cluster.now;
            }
            // Every period of the HPA divides the stride, less one second.
            cluster.now += if cluster.now < last_change + 40 { 1 } else { 16 };
        }
        self.cluster.now >= last_change + QUIET
    }

    fn owners(&self) -> impl Iterator<Item = &Pod> {
        self.cluster.pods.iter().filter(|pod| {
            let is_managed = self.cluster.workloads[pod.workload].managed_floor().is_some();
            pod.is_running() && (!is_managed || pod.tier == Some(Tier::Base))
        })
    }
}

/// How the promise is broken, if it is.
fn judge(here: &Cluster, there: &Cluster, lost_base: &[usize]) -> Option<String> {
    for (index, workload) in here.workloads.iter().enumerate() {
        let name = &workload.template.name;
        let (running, expected) =
            (here.running(index), there.running(index).min(there.workloads[index].replicas));
        // Known: a scale-down has ended the unready base replica, and a Pod has preempted the others
        // before one of them could be replaced.
        if running < expected
            && !here.preempted.iter().any(|pod| pod.workload == index && lost_base.contains(&index))
        {
            return Some(format!("{name} runs {running} Pods, and {expected} without borrowing"));
        }
        let ended =
            |cluster: &Cluster| count(cluster.preempted.iter().filter(|pod| pod.workload == index));
        // Known: the scheduler preempts the lowest priority first, even where that is no replica.
        if workload.function.is_none()
            && workload.class.priority > SURPLUS.priority
            && ended(here) > ended(there)
        {
            return Some(format!("a Pod of {name} was preempted"));
        }
        if let Some(floor) = workload.managed_floor().filter(|_| !workload.is_rolling_out()) {
            let pods = || here.pods_of(index, workload.revision());
            let base = count(pods().filter(|pod| pod.tier == Some(Tier::Base)));
            let others_run = pods().any(|pod| pod.is_running() && pod.tier != Some(Tier::Base));
            let is_waiting =
                here.pods.iter().any(|pod| pod.node.is_none() && pod.tier != Some(Tier::Surplus))
                    || here
                        .workloads
                        .iter()
                        .flat_map(|each| &each.replica_sets)
                        .any(|set| set.refusal.is_some());
            // None is replaced where its successor would have to preempt it, or might lose its room.
            if base > floor || (base < floor && others_run && running > 1 && !is_waiting) {
                return Some(format!("{name} has {base} base replicas, and not {floor}"));
            }
        }
    }
    None
}

/// A line for each node, and one for the Pods without.
fn layout(cluster: &Cluster) -> String {
    let describe = |pod: &Pod| {
        let Size { cpu, memory } = pod.size;
        format!("{} ({cpu}m {memory}Mi, {})", cluster.pod_name(pod), pod.class.priority)
    };
    let line = |node: Option<usize>| {
        let pods: Vec<_> =
            cluster.pods.iter().filter(|pod| pod.node == node).map(describe).collect();
        format!("\n    {:?}: {}", node.map(|node| cluster.nodes[node].spec.size), pods.join(" "))
    };
    (0..cluster.nodes.len()).map(Some).chain([None]).map(line).collect()
}

#[test]
fn nothing_is_worse_off_than_with_the_functions_at_their_base() {
    let seeds = seeds("AUTOFISSION_TEST_PROMISE_SEEDS", 0..100);
    let traced = seeds.end - seeds.start == 1;
    let mut broken = Vec::new();
    let mut rests = 0;
    // In 130 and 320 a replacement meets a claim that could not use its room. In 820 the ceilings
    // of two idle Functions can take turns.
    for seed in seeds.chain([130, 320, 820].into_iter().filter(|_| !traced)) {
        let scenario = Scenario {
            tiers: true,
            runtime_class: false,
            fair_sharing: true,
            ..Scenario::new(seed)
        };
        let mut here = Run::new(&scenario, seed, traced);
        let mut there = Run::new(&Scenario { tiers: false, ..scenario.clone() }, seed, false);
        let mut lost_base = Vec::new();
        for step in steps(&scenario, seed) {
            if let Step::Unready(function, _) = step {
                lost_base.push(function);
            }
            let rests_here = here.take(&step);
            there.cluster.preferred_nodes =
                here.owners().map(|pod| (pod.workload, pod.node.unwrap())).collect();
            let fault = match (rests_here, there.take(&step)) {
                (false, true) => Some("it never comes to rest".to_owned()),
                _ => judge(&here.cluster, &there.cluster, &lost_base),
            };
            if let Some(fault) = fault {
                let (here, there) = (layout(&here.cluster), layout(&there.cluster));
                broken.push(format!(
                    "seed {seed}: {fault}\n  after {step:?}\n  here:{here}\n  without borrowing:{there}"
                ));
                break;
            }
            rests += 1;
        }
    }
    println!("{rests} rests compared");
    assert!(broken.is_empty(), "a range of one seed prints each step:\n{}", broken.join("\n"));
}

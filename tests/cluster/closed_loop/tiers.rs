//! A busy Function has filled the cluster, and neighbours arrive one at a time.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::install::Chart;
use super::rig::{Rig, environment_with_grace, full, sized, small};
use test_support::{
    Object, PodRecord, consistently, deployment, eventually, eventually_eq, eventually_some, node,
    pod, unmanaged_function,
};

const ENVIRONMENT_GRACE: u32 = 360;
const SURPLUS_GRACE: Duration = Duration::from_secs(2);
/// The longest that a neighbour may wait.
const DEADLINE: Duration = SURPLUS_GRACE.saturating_add(Duration::from_secs(5));
/// Three nodes have room for four replicas each, and the Function `steady` takes one place.
const CEILING: i64 = 11;
const MIN_SCALE: usize = 2;

struct Neighbour {
    what: &'static str,
    /// A label that only its Pods have.
    label: (&'static str, &'static str),
    pods: usize,
    /// The replicas of 500m whose room it needs.
    victims: i64,
}

const SERVICE: Neighbour =
    Neighbour { what: "a service", label: ("app", "web"), pods: 1, victims: 3 };
const MANAGED: Neighbour = Neighbour {
    what: "a larger managed Function's cold start",
    label: ("functionName", "large"),
    pods: 1,
    victims: 3,
};
const UNMANAGED: Neighbour = Neighbour {
    what: "an unmanaged Function's cold start",
    label: ("functionName", "unmanaged"),
    pods: 1,
    victims: 2,
};
const POOL: Neighbour =
    Neighbour { what: "a poolmgr pool", label: ("executorType", "poolmgr"), pods: 3, victims: 3 };
const UPDATE: Neighbour = Neighbour {
    what: "another Function's code update",
    label: ("functionName", "steady"),
    pods: 1,
    victims: 1,
};

impl Neighbour {
    fn history(&self, rig: &Rig) -> Vec<PodRecord> {
        rig.kubelet.history(self.label.0, self.label.1)
    }

    /// From its arrival to the start of its last Pod, once all have started.
    fn delay(&self, rig: &Rig, arrival: Instant) -> Option<Duration> {
        let mut starts: Vec<_> = self.history(rig).iter().filter_map(|pod| pod.started).collect();
        starts.retain(|started| *started >= arrival);
        if starts.len() < self.pods {
            return None;
        }
        starts.into_iter().max().map(|last| last - arrival)
    }

    /// Its own Pods have the Environment's grace, which no test waits for.
    fn remove_terminating_pods(&self, rig: &Rig) {
        eventually("its Pods to be deleted", || {
            self.history(rig).iter().filter(|pod| pod.ended.is_some()).count() == self.pods
        });
        rig.kubelet.skip_grace(self.label.0, self.label.1);
    }
}

fn service() -> Value {
    let spec = pod("web", "1500m", "1Gi")["spec"].take();
    deployment("web", &json!({"metadata": {"labels": {"app": "web"}}, "spec": spec}))
}

/// `busy` is at its ceiling, `steady` has one replica, and `large` and `unmanaged` have none.
fn filled(chart: &Chart) -> Rig {
    let rig = Rig::with_chart(&["a", "b", "c"].map(|name| node(name, "2", "8Gi")), chart);
    let deploy = |function: &Value| {
        rig.deploy_in(function, &environment_with_grace(function.name(), ENVIRONMENT_GRACE));
    };
    deploy(&small("steady").with_strategy(json!({"MinScale": 1})));
    deploy(&sized("large", "1490m", "240Mi"));
    deploy(&unmanaged_function("unmanaged", "unmanaged").requesting("990m", "240Mi"));
    eventually("steady to start", || rig.running("steady").len() == 1);

    let grace = SURPLUS_GRACE.as_secs().to_string();
    let busy = small("busy").with_strategy(json!({"MinScale": MIN_SCALE}));
    deploy(&busy.annotated("surplus-grace-seconds", &grace));
    rig.set_busy("busy", true);
    wait_until_full(&rig, CEILING);
    rig
}

#[track_caller]
fn wait_until_full(rig: &Rig, replicas: i64) {
    let count = usize::try_from(replicas).unwrap();
    eventually_eq("the running replicas", count, || rig.running("busy").len());
    rig.reaches(&[("busy", full(replicas))]);
}

fn base_replicas(rig: &Rig) -> BTreeSet<String> {
    rig.running("busy").into_iter().filter(PodRecord::is_base).map(|pod| pod.name).collect()
}

/// The neighbour starts in time, at the cost of the fewest replicas, which return when it leaves.
fn gives_way<T>(
    rig: &Rig,
    neighbour: &Neighbour,
    arrive: impl FnOnce() -> T,
    leave: impl FnOnce(T),
) {
    let what = neighbour.what;
    let arrival = Instant::now();
    let arrived = arrive();
    let delay = eventually_some(what, || neighbour.delay(rig, arrival));
    println!("{what} started after {delay:.1?}");
    assert!(delay >= SURPLUS_GRACE, "{what} did not wait for its victims' grace");
    assert!(delay <= DEADLINE, "{what} waited {delay:?}");
    let left = CEILING - neighbour.victims;
    if neighbour.what == UPDATE.what {
        // The old Pod is a replica that is ending, so the ceiling soon counts its room again.
        eventually("the others to run", || i64::try_from(rig.running("busy").len()) == Ok(left));
    } else {
        wait_until_full(rig, left);
    }

    leave(arrived);
    neighbour.remove_terminating_pods(rig);
    wait_until_full(rig, CEILING);
    let ended = rig.ended_since("busy", arrival);
    assert_eq!(i64::try_from(ended.len()), Ok(neighbour.victims), "for {what}: {ended:#?}");
    assert!(ended.iter().all(|pod| pod.is_surplus() && pod.preempted), "for {what}: {ended:#?}");
}

fn gives_way_to_each_neighbour(rig: &Rig) {
    let scale_to_zero = |deployment: Value| {
        rig.api.patch(&deployment, &json!({"spec": {"replicas": 0}}));
    };
    gives_way(rig, &SERVICE, || rig.api.create(&service()), scale_to_zero);
    for neighbour in [&MANAGED, &UNMANAGED] {
        let (_, name) = neighbour.label;
        let request = || rig.executor.set_demand(name, 1);
        gives_way(rig, neighbour, request, |()| rig.executor.set_demand(name, 0));
    }
    let pooled = environment_with_grace("pooled", ENVIRONMENT_GRACE).requesting("490m", "240Mi");
    gives_way(rig, &POOL, || rig.executor.create_pool(&pooled), scale_to_zero);
    // The rollout itself deletes the old Pod.
    gives_way(rig, &UPDATE, || rig.executor.update_code("steady"), |()| ());
}

/// The deleted Pod keeps its room for the Environment's grace, so its successor has to preempt.
fn replaces_a_base_replica(rig: &Rig) {
    // Two servers may have made more than `MinScale`, and only what is missing is replaced.
    let kept: BTreeSet<_> = base_replicas(rig).into_iter().take(MIN_SCALE - 1).collect();
    for name in base_replicas(rig).difference(&kept) {
        let path = format!("/api/v1/namespaces/default/pods/{name}");
        rig.api.request("DELETE", &path, &Value::Null).ok();
    }
    eventually("a successor that is base", || {
        let mut replicas = base_replicas(rig);
        replicas.retain(|name| rig.pod_names("busy").contains(name));
        replicas.len() >= MIN_SCALE && replicas.is_superset(&kept)
    });
}

/// One base replica is now the newest Pod, which a ReplicaSet would otherwise delete early.
fn scales_down_to_base_replicas(rig: &Rig) {
    rig.set_busy("busy", false);
    eventually_eq("the replicas", MIN_SCALE, || rig.pods("busy").len());
    let left = rig.pod_names("busy");
    eventually("the replicas that are left to be base", || base_replicas(rig) == left);
}

fn keeps_the_promise(chart: Chart) {
    // After a rollout its Function looks busy until the next write, so a claim must outlast that.
    let chart = &Chart { values: json!({"controller": {"yieldSeconds": 15}}), ..chart };
    let rig = filled(chart);
    let base = base_replicas(&rig);
    assert!((MIN_SCALE..=MIN_SCALE * chart.replicas).contains(&base.len()), "base: {base:?}");

    gives_way_to_each_neighbour(&rig);
    assert_eq!(base_replicas(&rig), base);

    replaces_a_base_replica(&rig);
    let before = base_replicas(&rig);
    scales_down_to_base_replicas(&rig);
    assert!(base_replicas(&rig).is_subset(&before), "the scale-down replaced a base replica");
}

#[test]
fn after_helm_install_alone_a_busy_function_gives_way() {
    keeps_the_promise(Chart::default());
}

#[test]
fn with_two_webhook_replicas_a_busy_function_gives_way() {
    keeps_the_promise(Chart { replicas: 2, ..Chart::default() });
}

#[test]
fn with_fission_in_the_runtime_class_a_busy_function_gives_way() {
    keeps_the_promise(Chart { fission_values: true, ..Chart::default() });
}

/// The control: the service waits out the Environment's grace, and the cold start cannot preempt.
#[test]
fn without_tiers_neighbours_do_not_start_in_time() {
    let rig = filled(&Chart { tiers: false, fission_values: true, ..Chart::default() });
    let arrival = Instant::now();
    rig.api.create(&service());
    rig.executor.set_demand("large", 1);
    eventually("both to have a Pod, and the service to preempt", || {
        let preempted = rig.ended_since("busy", arrival).iter().any(|pod| pod.preempted);
        preempted && !MANAGED.history(&rig).is_empty()
    });
    consistently("both wait", DEADLINE, || {
        SERVICE.delay(&rig, arrival).is_none() && MANAGED.delay(&rig, arrival).is_none()
    });
}

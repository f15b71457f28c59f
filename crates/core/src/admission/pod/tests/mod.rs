//! Creations of Pods, against a ledger and a clock that the test moves.

mod drain;

use std::time::Duration;

use serde_json::{Value, json};

use super::{BaseAdmissions, LedgerView, Patience, PodAnswer, PodReview};
use crate::{
    admission::wire::Request,
    drain::DrainFailures,
    ledger::{Kind, Object},
    model::{DELETION_COST, Key, TIER_LABEL},
    testing::{Edit, Scene, deployment, function, global, node, record, tiered},
};

struct Server {
    scene: Scene,
    admissions: BaseAdmissions,
    drain_failures: DrainFailures,
    now: Duration,
    /// By the last review.
    waited: Duration,
}

impl Server {
    /// The Deployment of `hello` wants 100 replicas, and has none.
    fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        let scene = Scene::of([node("a", "4"), deployment("hello", 100)]).with_tiers().and(objects);
        Self {
            scene,
            admissions: BaseAdmissions::new(7),
            drain_failures: DrainFailures::default(),
            now: Duration::ZERO,
            waited: Duration::ZERO,
        }
    }

    fn decide(&mut self, pod: &Value, dry_run: bool, received: Duration) -> PodAnswer {
        let request = json!({"uid": "u", "operation": "CREATE", "dryRun": dry_run, "object": pod});
        let body = json!({"request": request}).to_string();
        let Some(review) = PodReview::of(&Request::parse(body.as_bytes()).unwrap()) else {
            return PodAnswer::Admit(Vec::new());
        };
        let plans = &self.scene.decisions().plans;
        let mut view = LedgerView {
            plans,
            ledger: &self.scene.ledger,
            admissions: &mut self.admissions,
            drain_failures: &mut self.drain_failures,
        };
        review.judge(&mut view, Patience { received, now: self.now })
    }

    /// The Pod as admitted, while the ledger stands still.
    fn review(&mut self, pod: &Value, dry_run: bool) -> Value {
        let received = self.now;
        loop {
            self.waited = self.now.saturating_sub(received);
            if let PodAnswer::Admit(patch) = self.decide(pod, dry_run, received) {
                let mut admitted = pod.clone();
                json_patch::patch(&mut admitted, &patch).unwrap();
                return admitted;
            }
            self.now += Duration::from_millis(100);
        }
    }

    fn admit(&mut self, pod: &Value) -> Value {
        self.review(pod, false)
    }

    /// Admits a Pod, and lets the watch deliver it.
    fn create(&mut self, pod: &Value) -> Value {
        let admitted = self.admit(pod);
        let (_, Object::Pod(stored)) = record(&admitted) else { panic!("no Pod") };
        self.admissions.confirm(&stored);
        self.scene.ledger.apply(Object::Pod(stored));
        admitted
    }

    /// The second of two replicas.
    fn surplus(&mut self, spec: &Value) -> Value {
        self.create(&submitted("first"));
        self.admit(&submitted("second").spec(spec.clone()))
    }
}

fn submitted(name: &str) -> Value {
    let pod = tiered("hello", name, "").labelled("executorType", "newdeploy");
    pod.spec(
        json!({"preemptionPolicy": "PreemptLowerPriority", "terminationGracePeriodSeconds": 360}),
    )
}

fn in_runtime_class(pod: Value) -> Value {
    pod.spec(json!({"priorityClassName": "runtime", "priority": -10, "preemptionPolicy": "Never"}))
}

fn tier(pod: &Value) -> &str {
    pod["metadata"]["labels"][TIER_LABEL].as_str().unwrap_or("none")
}

fn class(pod: &Value) -> Value {
    json!(["priorityClassName", "priority", "preemptionPolicy"].map(|field| &pod["spec"][field]))
}

fn sleeping(hook: &str, handler: &Value) -> Value {
    json!({"containers": [{"name": "python", "lifecycle": {hook: handler}}]})
}

#[test]
fn the_first_min_scale_pods_are_base_and_the_rest_surplus() {
    let mut server = Server::new([function("hello").strategy(json!({"MinScale": 2}))]);
    let pods = ["a", "b", "c"].map(|name| server.create(&submitted(name)));
    assert_eq!(pods.each_ref().map(tier), ["base", "base", "surplus"]);
    assert_eq!(server.now, Duration::ZERO, "nothing waited");

    assert_eq!(pods[0]["spec"], submitted("a")["spec"]);
    let cost = pods[0]["metadata"]["annotations"][DELETION_COST].as_str().unwrap();
    assert!(cost.parse::<i32>().unwrap() >= 1_000_000_000);
    assert_eq!(class(&pods[2]), json!(["surplus", -11, "Never"]));
    let evictable = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "true", "cluster-autoscaler.kubernetes.io/pod-scale-up-delay": "8760h"});
    assert_eq!(pods[2]["metadata"]["annotations"], evictable);
}

#[test]
fn creations_that_race_get_exactly_the_number_of_base_replicas() {
    let mut server = Server::new([function("hello").strategy(json!({"MinScale": 3}))]);
    let pods: Vec<_> = (0..20).map(|_| server.admit(&submitted(""))).collect();
    assert_eq!(pods.iter().filter(|pod| tier(pod) == "base").count(), 3);
    assert_eq!(server.now, Duration::from_millis(500), "only one review waited in vain");
}

#[test]
fn a_lost_base_replicas_successor_waits_for_the_ledger_and_is_base() {
    let mut server = Server::new([deployment("hello", 2)]);
    let first = server.create(&submitted("first"));
    server.create(&submitted("second"));
    let successor = submitted("third");
    assert_eq!(server.decide(&successor, false, server.now), PodAnswer::WaitForLedger);
    server.scene = server.scene.and([first.terminating()]);
    assert_eq!(tier(&server.admit(&successor)), "base");
}

#[test]
fn a_first_pod_waits_for_its_deployment_to_reach_the_ledger() {
    let mut server = Server::new([]);
    server.scene.ledger.remove(Kind::Deployment, Key::new("default", "newdeploy-hello"));
    assert_eq!(server.decide(&submitted("a"), false, server.now), PodAnswer::WaitForLedger);
    assert_eq!(server.admit(&submitted("a")), submitted("a"), "it never came");
}

#[test]
fn a_base_replica_that_was_refused_later_is_forgotten() {
    let mut server = Server::new([]);
    server.admit(&submitted("refused"));
    server.now += Duration::from_secs(5);
    assert_eq!(tier(&server.admit(&submitted("retried"))), "base");

    let failing = json!({"conditions": [{"type": "ReplicaFailure", "status": "True"}]});
    let mut server = Server::new([deployment("hello", 1).status(failing)]);
    for _ in 0..4 {
        assert_eq!(tier(&server.admit(&submitted("refused by a quota"))), "base");
    }
}

#[test]
fn each_replica_set_has_its_own_base_and_older_pods_count_toward_it() {
    let mut server = Server::new([tiered("hello", "older", "").on("a")]);
    assert_eq!(tier(&server.create(&submitted("a"))), "surplus");
    let mut rolled = submitted("b");
    rolled["metadata"]["ownerReferences"][0]["uid"] = "new".into();
    assert_eq!(tier(&server.create(&rolled)), "base");
}

#[test]
fn a_dry_run_is_not_remembered_and_never_waits() {
    let mut server = Server::new([]);
    for _ in 0..2 {
        assert_eq!(tier(&server.review(&submitted("a"), true)), "base");
    }
    assert_eq!(tier(&server.admit(&submitted("a"))), "base");
    assert_eq!(tier(&server.review(&submitted("b"), true)), "surplus");
    assert_eq!(server.waited, Duration::ZERO);
}

#[test]
fn a_second_review_changes_nothing() {
    for dry_run in [true, false] {
        let mut server = Server::new([]);
        let base = server.review(&in_runtime_class(submitted("a")), dry_run);
        assert_eq!(server.review(&base, dry_run), base);
    }
    let mut server = Server::new([]);
    let surplus = server.surplus(&sleeping("preStop", &json!({"sleep": {"seconds": 360}})));
    assert_eq!(server.decide(&surplus, false, server.now), PodAnswer::Admit(Vec::new()));
}

#[test]
fn a_pod_cannot_become_base_by_bringing_the_label() {
    let mut server = Server::new([]);
    let base = server.create(&submitted("first"));
    let copy = server.admit(&base.clone().with(json!({"metadata": {"name": "copy"}})));
    assert_eq!(
        (tier(&copy), &copy["metadata"]["annotations"][DELETION_COST]),
        ("surplus", &Value::Null)
    );
    assert_eq!(
        tier(&server.admit(&base.with(json!({"metadata": {"ownerReferences": null}})))),
        "none"
    );
}

#[test]
fn a_tier_label_that_the_selector_needs_stays_and_counts_for_nothing() {
    for value in ["base", "surplus"] {
        let selector = json!({"selector": {"matchLabels": {TIER_LABEL: value}}});
        let mut server = Server::new([deployment("hello", 9).spec(selector)]);
        let pods =
            ["a", "b", "c"].map(|name| server.create(&submitted(name).labelled(TIER_LABEL, value)));
        assert_eq!(pods.each_ref().map(tier), [value; 3]);
        assert_eq!(
            pods.each_ref().map(|pod| pod["spec"]["priority"].as_i64().unwrap()),
            [0, -11, -11]
        );
    }
}

#[test]
fn only_a_managed_functions_own_replica_set_gets_tiers() {
    let mut foreign = submitted("a");
    foreign["metadata"]["ownerReferences"][0]["name"] = "newdeploy-hello-v2-hash".into();
    let mut not_controller = submitted("a");
    not_controller["metadata"]["ownerReferences"][0]["controller"] = false.into();
    for pod in [
        foreign,
        not_controller,
        submitted("a").in_namespace("elsewhere"),
        submitted("a").labelled("executorType", "poolmgr"),
        submitted("a").labelled("fission.io/function-version", "2"),
    ] {
        assert_eq!(Server::new([]).admit(&pod), pod);
    }
    for (key, value) in [("capacity-gate", "soft"), ("cluster-capacity", "false"), ("weight", "0")]
    {
        let mut server = Server::new([function("hello").annotated(key, value)]);
        assert_eq!(server.admit(&submitted("a")), submitted("a"), "{key}");
    }
}

#[test]
fn whatever_arrives_in_the_runtime_class_and_is_not_surplus_gets_the_base_class() {
    let mut server = Server::new([]);
    let preempting = json!(["base", -1, "PreemptLowerPriority"]);
    let pool =
        server.admit(&in_runtime_class(submitted("pool")).labelled("executorType", "poolmgr"));
    assert_eq!((tier(&pool), class(&pool)), ("none", preempting.clone()));
    assert_eq!(class(&server.create(&in_runtime_class(submitted("a")))), preempting);
    assert_eq!(
        class(&server.create(&in_runtime_class(submitted("b")))),
        json!(["surplus", -11, "Never"])
    );
}

#[test]
fn the_surplus_of_a_function_with_burst_may_add_nodes() {
    let bursting = function("hello").annotated("burst", "2").annotated("max-scale", "9");
    assert_eq!(
        class(&Server::new([bursting]).surplus(&json!({}))),
        json!(["runtime", -10, "Never"])
    );
}

#[test]
fn a_surplus_replica_keeps_only_a_lower_class() {
    let usual = global("PriorityClass", "usual").with(json!({"value": 5, "globalDefault": true}));
    for (name, own, priority) in [("usual", 5, -11), ("gold", 5, -11), ("lead", -50, -50)] {
        let spec = json!({"priorityClassName": name, "priority": own});
        let pod = Server::new([usual.clone()]).surplus(&spec);
        assert_eq!((tier(&pod), &pod["spec"]["priority"]), ("surplus", &json!(priority)));
    }
    let mut server = Server::new([]);
    server.scene.ledger.remove(Kind::PriorityClass, Key::new("", "surplus"));
    assert_eq!(class(&server.surplus(&json!({}))), class(&submitted("")));
}

#[test]
fn the_grace_is_the_annotation_or_the_timeout_within_the_flag_and_is_never_raised() {
    let timeout = |seconds| function("hello").spec(json!({"functionTimeout": seconds}));
    for (function, own, expected) in [
        (function("hello"), 360, 65),
        (timeout(10), 360, 15),
        (timeout(600), 360, 90),
        (timeout(10).annotated("surplus-grace-seconds", "40"), 360, 40),
        (function("hello").annotated("surplus-grace-seconds", "200"), 360, 90),
        (function("hello"), 3, 3),
    ] {
        let pod = Server::new([function]).surplus(&json!({"terminationGracePeriodSeconds": own}));
        assert_eq!(pod["spec"]["terminationGracePeriodSeconds"], expected);
    }
}

#[test]
fn pre_stop_sleeps_are_shortened_and_a_post_start_sleep_stays_valid() {
    let after = |grace, hook, handler: Value| {
        let function = function("hello").annotated("surplus-grace-seconds", grace);
        let spec = Server::new([function]).surplus(&sleeping(hook, &handler))["spec"].take();
        json!([spec["terminationGracePeriodSeconds"], spec["containers"][0]["lifecycle"][hook]])
    };
    let sleep = |seconds| json!({"sleep": {"seconds": seconds}});
    let command = |words: [&str; 2]| json!({"exec": {"command": words}});
    assert_eq!(after("10", "preStop", sleep(360)), json!([10, sleep(10)]));
    assert_eq!(after("10", "preStop", sleep(4)), json!([10, sleep(4)]));
    assert_eq!(after("0", "preStop", sleep(360)), json!([0, null]));
    assert_eq!(
        after("10", "preStop", command(["/bin/sleep", "360"])),
        json!([10, command(["/bin/sleep", "10"])])
    );
    assert_eq!(
        after("10", "preStop", command(["drain", "360"])),
        json!([10, command(["drain", "360"])])
    );
    assert_eq!(after("10", "postStart", sleep(20)), json!([20, sleep(20)]));
}

#[test]
fn a_pod_that_cannot_be_read_or_a_server_without_classes_changes_nothing() {
    let unreadable = submitted("a").spec(json!({"containers": [null, {"name": "python"}]}));
    assert_eq!(Server::new([]).admit(&unreadable), unreadable);
    let mut server = Server::new([]);
    server.scene.settings.tiers = crate::plan::TierSettings::default();
    assert_eq!(server.admit(&in_runtime_class(submitted("a"))), in_runtime_class(submitted("a")));
}

//! `/mutate-pods` behind the real API server.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};
use test_support::{
    Client, ControlPlane, Object, Webhook, container, environment, eventually, eventually_eq,
    eventually_some, function, function_deployment, node, object, priority_class, replica,
};

const TIER: &str = "autoscaling.fission.io/tier";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const CLASSES: [&str; 3] = [
    "--base-priority-class=base",
    "--surplus-priority-class=surplus",
    "--burst-priority-class=runtime",
];

fn start(plane: &ControlPlane, flags: &[&str]) -> Webhook {
    let preempting = json!({"preemptionPolicy": "PreemptLowerPriority"});
    plane.api.load(&[
        node("a", "64", "64Gi"),
        environment("python", "490m", "240Mi"),
        priority_class("base", -1).with(preempting),
        priority_class("surplus", -11),
        priority_class("runtime", -10),
        priority_class("gold", 100),
    ]);
    let webhook = plane.autofission().args(CLASSES).args(flags).unregistered_webhook();
    plane.register_pod_webhook(&webhook.https.url, &webhook.authority.bundle());
    webhook
}

fn tier(pod: &Value) -> &str {
    pod["metadata"]["labels"][TIER].as_str().unwrap_or("none")
}

fn pods_of_tier(api: &Client, name: &str) -> Vec<Value> {
    api.list("Pod").into_iter().filter(|pod| tier(pod) == name).collect()
}

#[test]
fn a_replica_set_gets_exactly_its_base_replicas_however_its_creations_race() {
    let plane = ControlPlane::lease();
    let api = &plane.api;
    let _webhook = start(&plane, &[]);
    plane.start_controllers(&["deployment", "replicaset"]);
    let hello = function("hello", "python").with_strategy(json!({"MinScale": 5, "MaxScale": 60}));
    let deployment = function_deployment(&api.create(&hello), "490m", "240Mi");
    api.create(&deployment.with(json!({"spec": {"replicas": 60}})));
    let counts = || [pods_of_tier(api, "base").len(), pods_of_tier(api, "surplus").len()];
    eventually_eq("the Pods", 60, || api.list("Pod").len());
    assert_eq!(counts(), [5, 55]);

    // The ReplicaSet controller and the ledger learn of each loss at the same moment.
    for _ in 0..10 {
        let names = || api.list("Pod").iter().map(|pod| pod.name().to_owned()).collect();
        let before: BTreeSet<_> = names();
        api.delete(&pods_of_tier(api, "base")[0]);
        eventually("a successor", || !names().is_subset(&before));
        assert_eq!(counts(), [5, 55]);
    }
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn any_container(rng: &mut Rng, name: &str, grace: i64) -> Value {
    let mut any_handler = || {
        let seconds = rng.i64(0..=grace);
        let handlers = [
            Value::Null,
            json!({"sleep": {"seconds": seconds}}),
            json!({"sleep": {"seconds": grace}}),
            json!({"exec": {"command": ["/bin/sleep", seconds.to_string()]}}),
            json!({"exec": {"command": ["sleep", "infinity"]}}),
            json!({"httpGet": {"port": 8888}}),
        ];
        pick(rng, &handlers)
    };
    let lifecycle = json!({"preStop": any_handler(), "postStart": any_handler()});
    let post_start = if rng.u8(..4) == 0 { json!({}) } else { json!({"postStart": null}) };
    container(name, "10m", "16Mi").with(json!({"lifecycle": lifecycle.with(post_start)}))
}

fn any_affinity(rng: &mut Rng) -> Value {
    let zone = json!({"key": "zone", "operator": "In", "values": ["1"]});
    let terms = [
        json!({}),
        json!({"matchExpressions": [zone]}),
        json!({"matchExpressions": [zone, {"key": "bought", "operator": "DoesNotExist"}]}),
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}),
    ];
    let terms: Vec<_> = (0..rng.usize(1..4)).map(|_| pick(rng, &terms)).collect();
    let preferred = json!([{"weight": 1, "preference": {"matchExpressions": [zone]}}]);
    let affinities = [
        Value::Null,
        json!({}),
        json!({"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone", "labelSelector": {}}]}}),
        json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}),
        json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}),
        json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}),
    ];
    pick(rng, &affinities)
}

fn any_pod(rng: &mut Rng, owned: &Value) -> Value {
    let grace = pick(rng, &[0, 1, 7, 30, 360]);
    let sidecar = any_container(rng, "proxy", grace).with(json!({"restartPolicy": "Always"}));
    let annotations = [
        Value::Null,
        json!({"note": "kept"}),
        json!({"controller.kubernetes.io/pod-deletion-cost": "2147483647"}),
        json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}),
        // All together may have 256 KiB.
        json!({"large": "x".repeat((256 << 10) - 5 - rng.usize(..80))}),
    ];
    owned.clone().with(json!({
        "metadata": {
            "annotations": pick(rng, &annotations),
            "labels": {TIER: pick(rng, &[None, None, Some("base"), Some("gold")])},
        },
        "spec": {
            "containers": [any_container(rng, "python", grace), any_container(rng, "fetcher", grace)],
            "initContainers": pick(rng, &[Value::Null, json!([container("init", "1m", "1Mi"), sidecar])]),
            "terminationGracePeriodSeconds": grace,
            "priorityClassName": pick(rng, &["", "", "runtime", "base", "surplus", "gold"]),
            "affinity": any_affinity(rng),
        },
    }))
}

/// Without what the API server makes up for each creation.
fn comparable(pod: Value) -> Value {
    pod.with(json!({"metadata": {"uid": null, "creationTimestamp": null, "managedFields": null}}))
}

fn is_named_by_the_design(path: &str) -> bool {
    let prefixes = [
        "/metadata/labels/autoscaling.fission.io~1tier",
        "/metadata/annotations/controller.kubernetes.io~1pod-deletion-cost",
        "/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict",
        "/metadata/annotations/cluster-autoscaler.kubernetes.io~1pod-scale-up-delay",
        "/spec/priority",
        "/spec/preemptionPolicy",
        "/spec/terminationGracePeriodSeconds",
        "/spec/affinity/nodeAffinity/required",
    ];
    let new_parents = ["/metadata/annotations", "/spec/affinity", "/spec/affinity/nodeAffinity"];
    prefixes.iter().any(|prefix| path.starts_with(prefix))
        || new_parents.contains(&path)
        || path.contains("/lifecycle/preStop")
}

/// A Pod of the ReplicaSet of a new Function, whose other ReplicaSet has no Pod.
fn replica_sets(api: &Client, name: &str, grace: &str) -> [Value; 2] {
    let stored = api.create(&function(name, "python").annotated("surplus-grace-seconds", grace));
    let deployment = api.create(&function_deployment(&stored, "490m", "240Mi"));
    let pods = ["full", "empty"].map(|hash| {
        let replica_set = format!("{}-{hash}", deployment.name());
        let owner = object("ReplicaSet", &replica_set);
        let owner = owner.with(
            json!({"metadata": null, "name": replica_set, "uid": replica_set, "controller": true}),
        );
        replica(&stored, "new", "490m", "240Mi")
            .with(json!({"metadata": {"ownerReferences": [owner]}}))
    });
    eventually("the ledger to have the Deployment", || tier(&api.dry_run(&pods[0]).ok()) == "base");
    api.create(&pods[0].clone().with(json!({"metadata": {"name": name}})));
    eventually_some("a surplus replica", || {
        (tier(&api.dry_run(&pods[0]).ok()) == "surplus").then_some(pods.clone())
    })
}

#[test]
fn no_patch_makes_a_valid_pod_invalid_or_touches_another_field() {
    let plane = ControlPlane::lease();
    let api = &plane.api;
    let _webhook = start(&plane, &["--surplus-node-selector=!bought,size>3,pool in (a,)"]);
    let owned = [replica_sets(api, "abrupt", "0"), replica_sets(api, "gentle", "5")].concat();
    let seeds =
        std::env::var("AUTOFISSION_TEST_POD_SEEDS").map_or(60, |text| text.parse().unwrap());

    let mut outcomes = BTreeSet::new();
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let owner = pick(&mut rng, &owned);
        let pod = any_pod(&mut rng, &owner);
        // Without this label the API server does not call the webhook.
        let unreviewed =
            api.dry_run(&pod.clone().with(json!({"metadata": {"labels": {"executorType": null}}})));
        assert!(unreviewed.is_success(), "seed {seed} is no valid Pod: {}", unreviewed.text);
        let label = json!({"metadata": {"labels": {"executorType": "newdeploy"}}});
        let before = comparable(unreviewed.ok()).with(label);

        let reviewed = api.dry_run(&pod);
        assert!(reviewed.is_success(), "seed {seed}: {}", reviewed.text);
        let after = comparable(reviewed.ok());
        for operation in json_patch::diff(&before, &after).iter() {
            assert!(is_named_by_the_design(operation.path().as_str()), "seed {seed}: {operation}");
        }
        let grace = |pod: &Value| pod["spec"]["terminationGracePeriodSeconds"].as_i64().unwrap();
        assert!(grace(&after) <= grace(&before), "seed {seed}");
        // The API server checks the class against the priority, which it does not after a patch.
        assert!(comparable(api.dry_run(&after).ok()) == after, "seed {seed} changed a second time");
        outcomes.insert((tier(&after).to_owned(), grace(&after) < grace(&before)));
    }
    let expected = [("base", false), ("surplus", false), ("surplus", true)];
    assert_eq!(outcomes, expected.map(|(tier, shortened)| (tier.to_owned(), shortened)).into());
}

#[test]
fn metrics_count_the_tiers_the_room_and_each_preemption_once() {
    let plane = ControlPlane::lease();
    let api = &plane.api;
    let webhook = start(&plane, &[]);
    let [owned, _] = replica_sets(api, "hello", "5");
    let named = |name: &str| owned.clone().with(json!({"metadata": {"name": name}})).on_node("a");
    let surplus = api.load(&[named("second"), named("third")]);
    let preempted =
        json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"});
    api.set_status(&surplus[0], &json!({"conditions": [preempted]}));
    api.request("DELETE", &Client::path_of(&surplus[0]), &Value::Null).ok();

    let lines = [
        r#"autofission_function_tier_replicas{function_namespace="default",function_name="hello",tier="surplus"} 1"#,
        r#"autofission_room{resource="cpu",state="borrowed"} 0.5"#,
        r#"autofission_room{resource="cpu",state="free"} 63.0"#,
        "autofission_surplus_preempted_total 1",
    ];
    eventually_eq("the missing metrics", Vec::new(), || {
        let page = webhook.daemon.metrics().0;
        lines.into_iter().filter(|wanted| !page.lines().any(|line| line == *wanted)).collect()
    });
}

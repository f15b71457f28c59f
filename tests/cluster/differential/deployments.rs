//! Fixed clusters whose Pods come from a real Deployment, through the real admission plugins.
//!
//! Each case has a namespace and nodes of its own. Its Deployment is scaled to the capacity, which
//! must all be bound, and then to one more, which must not.

use serde_json::{Value, json};

use super::bench::is_bound;
use test_support::{
    ControlPlane, Kubelet, Object, environment, eventually, eventually_eq, function,
    function_deployment, node, object,
};

const HOSTNAME: &str = "kubernetes.io/hostname";

struct Case<'a> {
    plane: &'a ControlPlane,
    name: &'a str,
    function: Value,
}

impl<'a> Case<'a> {
    /// Nodes `a` and `b` of zone 1 hold 4 and 2 replicas, and `c` of zone 2 holds 2. `d` of zone 3
    /// holds 3 and is tainted. The Namespace's annotation keeps Pods on these four.
    fn new(plane: &'a ControlPlane, name: &'a str, annotations: Value) -> Self {
        let api = &plane.api;
        let selector =
            json!({"scheduler.alpha.kubernetes.io/node-selector": format!("case={name}")});
        let metadata = json!({"name": name, "annotations": selector.with(annotations)});
        api.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        for (letter, cpu, zone) in
            [("a", "2", "1"), ("b", "1", "1"), ("c", "1", "2"), ("d", "1500m", "3")]
        {
            let mut node = node(&format!("{name}-{letter}"), cpu, "8Gi")
                .with(json!({"metadata": {"labels": {"case": name, "zone": zone}}}));
            if letter == "d" {
                node["spec"] = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
            }
            api.create(&node);
        }
        api.create(&environment("python", "490m", "240Mi").in_namespace(name));
        let reference = json!({"spec": {"environment": {"namespace": name}}});
        let function = api.create(&function("hello", "python").in_namespace(name).with(reference));
        Self { plane, name, function }
    }

    fn deployment(&self) -> Value {
        function_deployment(&self.function, "490m", "240Mi")
    }

    fn deploy(&self, replicas: usize, spec: Value) {
        let spec = spec.with(json!({"terminationGracePeriodSeconds": 0}));
        let patch = json!({"spec": {"replicas": replicas, "template": {"spec": spec}}});
        self.plane.api.create(&self.deployment().with(patch));
        self.wait_for_rollout(replicas);
    }

    fn edit(&self, spec: Value) {
        self.plane.api.patch(&self.deployment(), &Value::from_iter([("spec", spec)]));
    }

    fn status(&self, field: &str) -> u64 {
        let deployment = self.plane.api.get(&self.deployment());
        deployment["status"][field].as_u64().unwrap_or(0)
    }

    fn pods(&self) -> Vec<Value> {
        self.plane.api.list_where("Pod", &format!("labelSelector=functionNamespace={}", self.name))
    }

    fn wait_for_rollout(&self, replicas: usize) {
        eventually(&format!("{replicas} replicas of {} to be bound", self.name), || {
            let pods = self.pods();
            pods.len() == replicas
                && pods.iter().all(is_bound)
                && self.status("updatedReplicas") == replicas as u64
        });
    }

    fn verdict(&self) -> Value {
        let explain =
            self.plane.autofission().args(["explain", "hello", "-n", self.name, "-o", "json"]);
        serde_json::from_str(&explain.run().stdout).unwrap()
    }

    fn assert_capacity(&self, capacity: usize) {
        let verdict = self.verdict();
        assert_eq!(verdict["capacity"], capacity, "{}: {verdict:#}", self.name);
        assert_eq!(verdict["orderDependent"], false, "{}", self.name);
    }

    fn assert_scheduler_places(&self, replicas: usize) {
        self.edit(json!({"replicas": replicas}));
        self.wait_for_rollout(replicas);
        self.edit(json!({"replicas": replicas + 1}));
        eventually(&format!("one more replica of {} to be turned away", self.name), || {
            self.pods()
                .iter()
                .any(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
        });
        assert_eq!(self.pods().into_iter().filter(is_bound).count(), replicas, "{}", self.name);
        self.assert_capacity(replicas);
    }
}

fn spread(key: &str, more: Value) -> Value {
    let constraint = json!({
        "topologyKey": key,
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"functionName": "hello"}},
    });
    constraint.with(more)
}

fn spread_is_obeyed(plane: &ControlPlane) {
    let honor = || json!({"nodeTaintsPolicy": "Honor"});
    let by_revision =
        json!({"labelSelector": {"matchLabels": null}, "matchLabelKeys": ["pod-template-hash"]});
    let cases = [
        ("tainted-zone", vec![spread("zone", json!({}))], 2),
        ("honor-taints", vec![spread("zone", honor())], 5),
        (
            "min-domains",
            vec![spread("zone", honor().with(json!({"minDomains": 3, "maxSkew": 2})))],
            4,
        ),
        ("label-keys", vec![spread(HOSTNAME, honor().with(by_revision))], 7),
        ("no-selector", vec![spread("zone", json!({"labelSelector": {"matchLabels": null}}))], 8),
        (
            "all-nodes",
            vec![spread(HOSTNAME, honor().with(json!({"nodeAffinityPolicy": "Ignore"})))],
            3,
        ),
        ("two-keys", vec![spread("zone", honor()), spread(HOSTNAME, honor())], 5),
    ];
    for (name, constraints, capacity) in cases {
        let case = Case::new(plane, name, json!({}));
        case.deploy(0, json!({"topologySpreadConstraints": constraints}));
        case.assert_capacity(capacity);
        case.assert_scheduler_places(capacity);
    }
}

fn old_replicas_show_no_injection(plane: &ControlPlane) {
    let larger = test_support::container("python", "1490m", "240Mi");
    let cases = [
        ("old-selector", json!({"nodeSelector": {"zone": "2"}})),
        ("old-toleration", json!({"tolerations": [{"key": "gpu", "operator": "Exists"}]})),
        (
            "old-size",
            json!({"containers": [larger, test_support::container("mesh", "10m", "1Mi")]}),
        ),
    ];
    for (name, old) in cases {
        let case = Case::new(plane, name, json!({}));
        case.deploy(1, old);
        let containers = &case.deployment()["spec"]["template"]["spec"]["containers"];
        let new = json!({"nodeSelector": null, "tolerations": null, "containers": containers});
        // No replica becomes available, so the rollout stops halfway.
        case.edit(json!({"minReadySeconds": 500, "template": {"spec": new}}));
        eventually_eq("replicas of both templates", 2, || case.status("replicas"));
        case.assert_capacity(8);
        case.edit(json!({"minReadySeconds": 0}));
        case.wait_for_rollout(1);
        case.assert_scheduler_places(8);
    }
}

fn a_resized_replica_keeps_its_room(plane: &ControlPlane) {
    let case = Case::new(plane, "resized", json!({}));
    case.deploy(1, json!({"nodeSelector": {HOSTNAME: "resized-a"}}));
    let pod = &case.pods()[0];
    let container = json!({"name": "python", "resources": {"requests": {"cpu": "1490m"}}});
    let patch = json!({"spec": {"containers": [container]}}).to_string();
    let mut resize = plane.kubectl();
    resize.args([
        "patch",
        "pod",
        pod.name(),
        "-n",
        case.name,
        "--subresource=resize",
        "-p",
        &patch,
    ]);
    let output = resize.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    case.assert_capacity(2);
    case.assert_scheduler_places(2);
}

fn the_namespace_is_obeyed(plane: &ControlPlane) {
    let tolerations = r#"[{"key": "gpu", "operator": "Exists"}]"#;
    let defaults = json!({"scheduler.alpha.kubernetes.io/defaultTolerations": tolerations});
    let case = Case::new(plane, "tolerant", defaults);
    case.assert_capacity(11);
    case.deploy(0, json!({}));
    case.assert_scheduler_places(11);

    let whitelist = json!({"scheduler.alpha.kubernetes.io/tolerationsWhitelist": tolerations});
    let case = Case::new(plane, "strict", whitelist);
    assert_eq!(case.verdict()["limitedBy"], "rejected");
    let replica = test_support::replica(&case.function, "one", "490m", "240Mi");
    eventually("the whitelist to reject a replica", || {
        format!("{:?}", plane.api.dry_run(&replica)).contains("whitelist")
    });

    let case = Case::new(plane, "counted", json!({}));
    let hard = json!({"count/deployments.apps": "0"});
    let quota = object("ResourceQuota", "objects").in_namespace(case.name);
    let quota = plane.api.create(&quota.with(json!({"spec": {"hard": hard}})));
    plane.api.set_status(&quota, &json!({"hard": hard, "used": hard}));
    assert_eq!(case.verdict()["limitedBy"], "quota/objects");
    eventually("the quota to refuse the Deployment", || {
        format!("{:?}", plane.api.dry_run(&case.deployment())).contains("exceeded quota")
    });
}

#[test]
fn capacity_is_what_a_deployment_reaches() {
    let plugins = "--enable-admission-plugins=PodNodeSelector,PodTolerationRestriction";
    let plane = ControlPlane::start_with(&[plugins]);
    plane.start_scheduler();
    plane.start_controllers(&["deployment", "replicaset"]);
    let _kubelet = Kubelet::start(&plane.api);

    the_namespace_is_obeyed(&plane);
    spread_is_obeyed(&plane);
    old_replicas_show_no_injection(&plane);
    a_resized_replica_keeps_its_room(&plane);
}

//! A fixed cluster for each rule on volumes. They run side by side, each on nodes of its own.

use std::time::Duration;

use serde_json::{Value, json};

use super::bench::is_bound;
use test_support::{
    Client, ControlPlane, Object, consistently, environment, eventually, eventually_eq, function,
    node, object, pod, priority_class, replica,
};

const ZONE: &str = "topology.kubernetes.io/zone";
const HOSTNAME: &str = "kubernetes.io/hostname";
const DRIVER: &str = "disk.example.test";
/// The suffix, CPU and zone of each. They hold 4, 2 and 3 replicas.
const NODES: [(&str, &str, &str); 3] = [("a", "2", "z1"), ("b", "1", "z1"), ("c", "1500m", "z2")];
/// One more than the nodes hold.
const REPLICAS: usize = 10;

/// In its objects and volumes, `@` stands for its name.
struct Case {
    name: &'static str,
    /// Each count that the scheduler can reach, the lowest first.
    counts: &'static [usize],
    volumes: Vec<Value>,
    objects: Vec<Value>,
}

fn case(
    name: &'static str,
    counts: &'static [usize],
    volumes: &[Value],
    objects: &[&[Value]],
) -> Case {
    let named =
        |value: &Value| serde_json::from_str(&value.to_string().replace('@', name)).unwrap();
    let objects = objects.iter().copied().flatten().map(named).collect();
    Case { name, counts, volumes: volumes.iter().map(named).collect(), objects }
}

fn mount(claim: &str) -> Value {
    json!({"name": "claimed", "persistentVolumeClaim": {"claimName": claim}})
}

fn claim_spec(class: &str) -> Value {
    json!({
        "storageClassName": class,
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": "1Gi"}},
    })
}

fn ephemeral() -> Value {
    json!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("@")}}})
}

fn claim(name: &str, class: &str) -> Value {
    object("PersistentVolumeClaim", name).with(json!({"spec": claim_spec(class)}))
}

fn volume(name: &str, class: &str) -> Value {
    object("PersistentVolume", name).with(json!({"spec": {
        "storageClassName": class,
        "accessModes": ["ReadWriteMany"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }}))
}

fn affinity(key: &str, value: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}})
}

fn local(name: &str, node: &str) -> Value {
    volume(name, "@").with(affinity(HOSTNAME, node))
}

/// A claim and its volume, to which `patch` is applied.
fn bound(name: &str, patch: Value) -> [Value; 2] {
    let reference = json!({"spec": {"claimRef": {"namespace": "default", "name": name}}});
    let volume = volume(name, "").with(reference).with(patch);
    let claim = claim(name, "").with(json!({
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": name, "accessModes": volume["spec"]["accessModes"]},
    }));
    [volume, claim]
}

fn class(provisioner: &str) -> Value {
    object("StorageClass", "@")
        .with(json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}))
}

fn class_in(zones: &[&str]) -> Value {
    let term = json!({"matchLabelExpressions": [{"key": ZONE, "values": zones}]});
    class(DRIVER).with(json!({"allowedTopologies": [term]}))
}

fn csi_nodes(driver: &str, max_volumes: u32) -> [Value; 3] {
    let driver = json!({
        "name": driver,
        "nodeID": "any",
        "topologyKeys": [ZONE],
        "allocatable": {"count": max_volumes},
    });
    NODES.map(|(suffix, ..)| {
        object("CSINode", &format!("@-{suffix}")).with(json!({"spec": {"drivers": [driver]}}))
    })
}

/// It is scheduled before any replica, unless it is given a node.
fn neighbour(name: &str, cpu: &str, volume: &Value) -> Value {
    let spec =
        json!({"volumes": [volume], "nodeSelector": {"case": "@"}, "priorityClassName": "first"});
    pod(name, cpu, "1Mi").with(json!({"spec": spec}))
}

fn bound_cases() -> Vec<Case> {
    let shared = [mount("@")];
    let label = |key: &str, value| json!({"metadata": {"labels": {key: value}}});
    let by_name =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["@-a"]}]});
    let by_name = json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [by_name]}}}});
    let for_one = bound("@", json!({"spec": {"accessModes": ["ReadWriteOncePod"]}}));
    let [_, without_volume] = bound("@", json!({}));
    let beta_zone = "failure-domain.beta.kubernetes.io/zone";
    vec![
        case("affinity", &[3], &shared, &[&bound("@", affinity(ZONE, "z2"))]),
        case("fields", &[9], &shared, &[&bound("@", by_name)]),
        case("zone", &[6], &shared, &[&bound("@", label(ZONE, "z1__z3"))]),
        case("beta-zone", &[3], &shared, &[&bound("@", label(beta_zone, "z2"))]),
        case("missing", &[0], &shared, &[]),
        case("unbound", &[0], &shared, &[&[claim("@", "none")]]),
        case("lost", &[0], &shared, &[&[without_volume]]),
        case("one-pod", &[1], &shared, &[&for_one]),
        case(
            "in-use",
            &[0],
            &shared,
            &[&for_one, &[neighbour("@", "0", &shared[0]).on_node("@-b")]],
        ),
        case("waiting-missing", &[9], &[], &[&[neighbour("@", "1", &shared[0])]]),
        case(
            "waiting-zone",
            &[6],
            &[],
            &[&bound("@", affinity(ZONE, "z2")), &[neighbour("@", "1100m", &shared[0])]],
        ),
    ]
}

fn disk_cases() -> Vec<Case> {
    let disk = |source: &str, fields: Value| json!({"name": "disk", source: fields});
    let gce = |read_only| disk("gcePersistentDisk", json!({"pdName": "@", "readOnly": read_only}));
    let ebs = |id| disk("awsElasticBlockStore", json!({"volumeID": id, "readOnly": true}));
    let rbd = |monitor| disk("rbd", json!({"image": "@", "monitors": [monitor]}));
    let iscsi = json!({"iqn": "iqn.2001-04.test.example:disk", "targetPortal": "portal", "lun": 0});
    let on_a = |volume| [neighbour("@", "0", &volume).on_node("@-a")];
    vec![
        case("gce-read", &[5], &[gce(true)], &[&on_a(gce(false))]),
        case("iscsi", &[3], &[disk("iscsi", iscsi)], &[]),
        case("rbd", &[3], &[rbd("one")], &[&on_a(rbd("other"))]),
        case(
            "ebs",
            &[2],
            &[ebs("vol-1")],
            &[&on_a(ebs("vol-2")), &csi_nodes("ebs.csi.aws.com", 1)],
        ),
    ]
}

fn delayed_cases() -> Vec<Case> {
    let shared = [mount("@")];
    let unbound = [claim("@", "@")];
    let by_hand = [class("kubernetes.io/no-provisioner")];
    let too_small = local("@-0", "@-a").with(json!({"spec": {"capacity": {"storage": "1Mi"}}}));
    let locals =
        [local("@-1", "@-b"), local("@-2", "@-b"), local("@-3", "@-b"), local("@-4", "@-c")];
    let hard = json!({"@.storageclass.storage.k8s.io/requests.storage": "4500Mi"});
    let used = json!({"@.storageclass.storage.k8s.io/requests.storage": "0"});
    let quota = object("ResourceQuota", "@")
        .with(json!({"spec": {"hard": hard}, "status": {"hard": hard, "used": used}}));
    vec![
        case("allowed", &[6], &shared, &[&unbound, &[class_in(&["z1"])]]),
        case(
            "first-decides",
            &[3, 6],
            &shared,
            &[&unbound, &[class(DRIVER)], &csi_nodes(DRIVER, 9)],
        ),
        case("shared-local", &[2], &shared, &[&unbound, &by_hand, &locals[..1]]),
        case("each-allowed", &[3], &[ephemeral()], &[&[class_in(&["z2"])]]),
        case("each-local", &[3], &[ephemeral()], &[&by_hand, &[too_small], &locals]),
        case("quota", &[4], &[ephemeral()], &[&[class(DRIVER), quota]]),
    ]
}

fn limit_cases() -> Vec<Case> {
    let other = bound("@-other", json!({}));
    let on_a = [neighbour("@", "0", &mount("@-other")).on_node("@-a")];
    let attachment = object("VolumeAttachment", "@").with(json!({"spec": {
        "attacher": DRIVER,
        "nodeName": "@-c",
        "source": {"persistentVolumeName": "@-other"},
    }}));
    let own = bound("@", json!({}));
    vec![
        case("limit", &[5], &[mount("@")], &[&own, &other, &on_a, &csi_nodes(DRIVER, 1)]),
        case(
            "attached",
            &[6],
            &[mount("@")],
            &[&own, &other, &[attachment], &csi_nodes(DRIVER, 1)],
        ),
        case("same-volume", &[9], &[mount("@-other")], &[&other, &on_a, &csi_nodes(DRIVER, 1)]),
        case(
            "each-limit",
            &[5],
            &[ephemeral(), mount("@")],
            &[&own, &other, &on_a, &[class(DRIVER)], &csi_nodes(DRIVER, 3)],
        ),
    ]
}

impl Case {
    fn pod_spec(&self) -> Value {
        json!({"nodeSelector": {"case": self.name}, "volumes": self.volumes})
    }

    /// Returns its Function.
    fn load(&self, api: &Client) -> Value {
        for (suffix, cpu, zone) in NODES {
            let labels = json!({"metadata": {"labels": {"case": self.name, ZONE: zone}}});
            api.create(&node(&format!("{}-{suffix}", self.name), cpu, "8Gi").with(labels));
        }
        for claim in api.load(&self.objects) {
            // The controller calls a claim lost if its volume does not have its uid.
            let volume = object("PersistentVolume", claim.name());
            if claim["kind"] == "PersistentVolumeClaim" && api.exists(&volume) {
                let reference = json!({"uid": claim["metadata"]["uid"]});
                api.patch(&volume, &json!({"spec": {"claimRef": reference}}));
            }
        }
        let podspec = self.pod_spec().with(json!({"containers": []}));
        let runtime = json!({"spec": {"runtime": {"podspec": podspec}}});
        api.create(&environment(self.name, "490m", "240Mi").with(runtime));
        api.create(&function(self.name, self.name))
    }

    fn placed(&self, pods: &[Value]) -> usize {
        let own = pods.iter().filter(|pod| pod["metadata"]["labels"]["functionName"] == self.name);
        own.filter(|pod| is_bound(pod)).count()
    }
}

/// Stands in for a CSI driver, whose volumes reach the zone of the node that was selected.
fn provision(api: &Client) {
    for claim in api.list("PersistentVolumeClaim") {
        let node = claim.text("/metadata/annotations/volume.kubernetes.io~1selected-node");
        if node.is_empty() || claim["spec"].get("volumeName").is_some() {
            continue;
        }
        let (.., zone) = NODES.iter().find(|(suffix, ..)| node.ends_with(suffix)).unwrap();
        let reference =
            json!({"namespace": "default", "name": claim.name(), "uid": claim["metadata"]["uid"]});
        let volume = volume(claim.name(), claim.text("/spec/storageClassName"))
            .with(affinity(ZONE, zone))
            .with(json!({"spec": {"claimRef": reference}}));
        if !api.exists(&volume) {
            api.create(&volume);
        }
    }
}

fn explain(plane: &ControlPlane, name: &str) -> Value {
    let explain = plane.autofission().args(["explain", name, "-o", "json"]);
    serde_json::from_str(&explain.run().succeeds().stdout).unwrap()
}

/// By the Function's name.
fn capacities(plane: &ControlPlane) -> Value {
    let status = plane.autofission().args(["status", "-o", "json"]).run();
    let status: Value = serde_json::from_str(&status.stdout).unwrap();
    let functions = status["functions"].as_array().unwrap().iter();
    functions.map(|function| (function.text("/name"), function["capacity"].clone())).collect()
}

#[test]
fn each_rule_on_volumes_gives_the_schedulers_count() {
    let plane = ControlPlane::lease();
    let api = &plane.api;
    api.create(&priority_class("first", 10).with(json!({"preemptionPolicy": "Never"})));
    eventually("admission to see the class", || {
        api.dry_run(&pod("probe", "0", "0").with(json!({"spec": {"priorityClassName": "first"}})))
            .status
            < 300
    });
    let groups = [bound_cases(), disk_cases(), delayed_cases(), limit_cases()];
    let cases: Vec<_> = groups.into_iter().flatten().collect();
    let mut replicas = Vec::new();
    for case in &cases {
        let function = case.load(api);
        for number in 0..REPLICAS {
            let replica = replica(&function, &format!("{}-{number}", case.name), "490m", "240Mi");
            replicas.push(replica.with(json!({"spec": case.pod_spec()})));
        }
    }
    let before = capacities(&plane);
    for case in &cases {
        assert_eq!(before[case.name], case.counts[0], "{}", case.name);
    }
    assert_eq!(explain(&plane, "first-decides")["orderDependent"], true);

    api.load_concurrently(&replicas);
    plane.start_controllers(&["persistentvolume-binder", "ephemeral-volume"]);
    plane.start_scheduler();
    let wrong_counts = || {
        provision(api);
        let pods = api.list("Pod");
        let wrong = cases.iter().filter(|case| !case.counts.contains(&case.placed(&pods)));
        wrong.map(|case| (case.name, case.placed(&pods))).collect::<Vec<_>>()
    };
    eventually_eq("the cases with another count", Vec::new(), wrong_counts);
    consistently("the counts", Duration::from_secs(2), || wrong_counts().is_empty());

    // The replicas' own volumes are given back, and no choice is left.
    let pods = api.list("Pod");
    let when_full = capacities(&plane);
    for case in &cases {
        assert_eq!(when_full[case.name], case.placed(&pods), "{}, when full", case.name);
    }
}

#[test]
fn a_cluster_without_dra_and_an_account_without_volumes_get_a_ceiling() {
    let plane = ControlPlane::start_with(&["--runtime-config=resource.k8s.io/v1=false"]);
    let hello = case("hello", &[], &[mount("@")], &[]).load(&plane.api);
    let core = ["nodes", "pods", "namespaces", "limitranges", "resourcequotas", "configmaps"];
    let groups = ["fission.io", "apps", "node.k8s.io", "scheduling.k8s.io", "resource.k8s.io"];
    let rules = json!([
        {"apiGroups": [""], "resources": core, "verbs": ["list", "watch"]},
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
    ]);
    let account = plane.account("without-volumes", &rules);
    let autofission = || plane.autofission().kubeconfig(&account.kubeconfig);

    let daemon = autofission().daemon();
    eventually_eq("MaxScale", 9, || plane.api.max_scale(&hello));
    assert!(!daemon.log().contains("deviceclasses"), "{}", daemon.log());
    let text = autofission().args(["explain", "hello", "-n", "default"]).run().succeeds().stdout;
    assert!(text.contains("volumes (persistentvolumeclaims were not read)"), "{text}");
    assert_eq!(explain(&plane, "hello")["capacity"], 0);
}

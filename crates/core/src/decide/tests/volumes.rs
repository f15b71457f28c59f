//! Volumes and devices, beyond the clusters that the real scheduler fills.

use serde_json::{Value, json};

use super::quota::quota;
use crate::{
    decide::Verdict,
    ledger::Kind,
    plan::{Limit, Sharing, Unknown},
    scheduling::{Accuracy, FitLimit, filters::delayed_binding::NO_VOLUME},
    testing::{
        Edit, HOSTNAME, Scene, deployment, environment, function, global, node, object, pod,
        replicas,
    },
};

const DRIVER: &str = "disk.example.test";
const GPU: &str = "example.test/gpu";

/// Room for 4 + 2 in one zone, and for 3 in the other.
fn zones(volumes: &Value, objects: impl IntoIterator<Item = Value>) -> Scene {
    let nodes = [("a", "4", "1"), ("b", "2", "1"), ("c", "3", "2")];
    Scene::of(nodes.map(|(name, cpu, zone)| node(name, cpu).labelled("zone", zone)))
        .and([environment().podspec(volumes.clone())])
        .and(objects)
}

fn mount(claim: &str) -> Value {
    json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]})
}

/// Of the default class.
fn ephemeral() -> Value {
    let template = json!({"spec": {"resources": {"requests": {"storage": "1Gi"}}}});
    json!({"volumes": [{"name": "data", "ephemeral": {"volumeClaimTemplate": template}}]})
}

fn class(provisioner: &str) -> Value {
    global("StorageClass", "disk").with(json!({
        "metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer",
    }))
}

fn claim(name: &str) -> Value {
    let spec = json!({"storageClassName": "disk", "resources": {"requests": {"storage": "1Gi"}}});
    object("PersistentVolumeClaim", name).spec(spec)
}

fn volume(name: &str, key: &str, value: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    global("PersistentVolume", name).spec(json!({
        "storageClassName": "disk",
        "capacity": {"storage": "1Gi"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }))
}

fn bound(name: &str, zone: &str) -> [Value; 2] {
    let completed = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
    [
        claim(name).spec(json!({"volumeName": name})).with(json!({"metadata": completed})),
        volume(name, "zone", zone)
            .spec(json!({"claimRef": {"namespace": "default", "name": name}})),
    ]
}

fn csi_nodes(max_volumes: u32) -> [Value; 3] {
    let driver =
        json!({"name": DRIVER, "topologyKeys": ["zone"], "allocatable": {"count": max_volumes}});
    ["a", "b", "c"].map(|name| global("CSINode", name).spec(json!({"drivers": [driver]})))
}

fn running(node: &str, count: usize, volumes: &Value) -> Vec<Value> {
    replicas("hello", node, count).into_iter().map(|pod| pod.spec(volumes.clone())).collect()
}

#[test]
fn replicas_stay_when_their_claim_is_deleted() {
    let [claim, volume] = bound("data", "1");
    let scene = zones(&mount("data"), [claim.terminating(), volume]);
    let sizing = scene.and(running("a", 3, &mount("data"))).sizing();
    assert_eq!((sizing.capacity, sizing.ceiling.replicas), (3, 3));
}

#[test]
fn a_kind_that_was_not_read_is_named_and_takes_no_room_away() {
    let [bound_claim, _] = bound("data", "1");
    for (kind, objects) in [
        (Kind::PersistentVolumeClaim, vec![]),
        (Kind::PersistentVolume, vec![bound_claim]),
        (Kind::StorageClass, vec![claim("data")]),
        (Kind::CsiNode, vec![claim("data"), class(DRIVER)]),
    ] {
        let mut scene = zones(&mount("data"), objects);
        scene.ledger.set_readable(kind, false);
        let sizing = scene.sizing();
        assert_eq!(sizing.capacity, 9, "{kind:?}");
        assert_eq!(sizing.unmodelled, [format!("volumes ({} were not read)", kind.plural())]);
        assert_eq!(scene.and([environment()]).sizing().unmodelled, [""; 0]);
    }
}

#[test]
fn replicas_yield_to_a_pod_only_where_its_volume_is_known_to_reach() {
    let waiting = pod("db", "2").spec(mount("data")).unschedulable();
    let full = [("a", 4), ("b", 2), ("c", 3)].map(|(node, count)| replicas("hello", node, count));
    let mut scene = zones(&json!({}), full.concat()).and([waiting]);
    let cuts = scene.and(bound("data", "2")).sizing().cuts;
    let nodes: Vec<_> = cuts[0].victims.iter().filter_map(|victim| victim.node.clone()).collect();
    assert_eq!(nodes, ["c", "c"]);

    assert_eq!(scene.sizing().ceiling.replicas, 9);
    scene.ledger.set_readable(Kind::PersistentVolumeClaim, false);
    let sizing = scene.sizing();
    assert_eq!(sizing.ceiling.replicas, 9);
    assert!(sizing.unmodelled[0].starts_with("for a waiting Pod, volumes"));
}

#[test]
fn a_waiting_pod_follows_its_own_ephemeral_claim() {
    let stored = json!({"metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"}});
    let waiting = pod("job", "4").spec(ephemeral()).with(stored);
    let scene = zones(&json!({}), [class(DRIVER), waiting]);
    assert_eq!(scene.capacity(), 9);
    assert_eq!(scene.and([claim("job-data")]).capacity(), 5);
    assert_eq!(scene.and(bound("job-data", "2")).capacity(), 9);
}

#[test]
fn few_and_many_waiting_pods_compete_for_claims_volumes_and_attachments() {
    for count in [3, 30] {
        let waiting = |volumes: Value| {
            (0..count).map(move |number| pod(&format!("db-{number}"), "1").spec(volumes.clone()))
        };
        let [claim, bound_volume] = bound("data", "2");
        let for_one = claim.spec(json!({"accessModes": ["ReadWriteOncePod"]}));
        let scene = zones(&json!({}), [for_one, bound_volume]);
        assert_eq!(scene.and(waiting(mount("data"))).capacity(), 8);

        let scene = zones(&json!({}), waiting(ephemeral()));
        assert_eq!(scene.and([class(""), volume("local", HOSTNAME, "b")]).capacity(), 8);
        assert_eq!(scene.and([class(DRIVER)]).and(csi_nodes(1)).capacity(), 6);
    }
}

#[test]
fn whoever_is_first_decides_a_shared_claims_zone() {
    let scene = zones(&mount("data"), [claim("data"), class(DRIVER)]).and(csi_nodes(9));
    let sizing = scene.sizing();
    assert_eq!((sizing.capacity, sizing.accuracy), (3, Accuracy::LowestPossible));

    let selected = json!({"annotations": {"volume.kubernetes.io/selected-node": "b"}});
    let provisioning = scene.and([claim("data").with(json!({"metadata": selected}))]);
    let sizing = provisioning.sizing();
    assert_eq!((sizing.capacity, sizing.accuracy), (6, Accuracy::Exact));
    assert_eq!(provisioning.fits()[2].limit, FitLimit::Rejected(&NO_VOLUME));

    assert_eq!(scene.and([pod("db", "4").spec(mount("data"))]).capacity(), 2);
}

#[test]
fn a_later_pass_sees_an_attachment_that_changed_no_total() {
    let scene = zones(&ephemeral(), [class(DRIVER)]).and(csi_nodes(2)).and(bound("other", "1"));
    let earlier = scene.decisions();
    assert_eq!(earlier.reports[0].verdict.sizing().unwrap().capacity, 6);
    let later = scene.and([pod("db", "0").spec(mount("other")).on("a")]).decisions_after(&earlier);
    assert_eq!(later.reports[0].verdict.sizing().unwrap().capacity, 5);
}

#[test]
fn fair_sharing_divides_attachments_and_a_storage_quota() {
    let busy = |name| {
        let template = json!({"template": {"spec": ephemeral()}});
        [function(name), deployment(name, 1).spec(template)]
    };
    let mut scene = zones(&ephemeral(), [class(DRIVER)]).and(busy("hello")).and(busy("other"));
    scene.settings.sharing = Sharing::Fair;
    let ceilings =
        |scene: Scene| [scene.sizing().ceiling.replicas, scene.sizing_of("other").ceiling.replicas];
    assert_eq!(ceilings(scene.and(csi_nodes(2))), [3, 3]);
    assert_eq!(ceilings(scene.and([quota("requests.storage", "4Gi", "0")])), [2, 2]);
}

#[test]
fn each_item_on_claims_caps_the_total_and_own_claims_are_added_back() {
    let scene = zones(&ephemeral(), [class(DRIVER), claim("hello-a-0-data"), claim("other")])
        .and(running("a", 1, &ephemeral()));
    for (item, hard, used, capacity) in [
        ("persistentvolumeclaims", "4", "2", 3),
        ("count/persistentvolumeclaims", "4", "0", 3),
        ("requests.storage", "5Gi", "3Gi", 3),
        ("disk.storageclass.storage.k8s.io/persistentvolumeclaims", "4", "2", 3),
        ("fast.storageclass.storage.k8s.io/requests.storage", "0", "0", 9),
    ] {
        assert_eq!(scene.and([quota(item, hard, used)]).capacity(), capacity, "{item}");
    }
    let on_pods = quota("requests.storage", "0", "0").spec(json!({"scopes": ["NotTerminating"]}));
    assert_eq!(scene.and([on_pods]).capacity(), 9);
}

fn with_gpu() -> Value {
    json!({"containers": [{"name": "python", "resources": {"limits": {GPU: "1"}}}]})
}

#[test]
fn a_resource_that_a_device_class_serves_has_no_known_capacity() {
    let class = global("DeviceClass", "gpu").spec(json!({"extendedResourceName": GPU}));
    let scene = zones(&with_gpu(), [class]);
    assert!(matches!(scene.verdict_of("hello"), Verdict::Unknown(Unknown::DeviceClass { .. })));

    let gpus = json!({"allocatable": {GPU: "2"}});
    let advertised = ["a", "b", "c"].map(|name| node(name, "4").status(gpus.clone()));
    assert_eq!(scene.and(advertised).capacity(), 6);
}

#[test]
fn without_device_classes_a_running_replica_shows_that_devices_exist() {
    let mut scene = zones(&with_gpu(), []);
    assert_eq!(scene.sizing().unmodelled, [""; 0]);
    scene.ledger.set_readable(Kind::DeviceClass, false);
    assert_eq!(scene.sizing().unmodelled, ["DRA devices (deviceclasses were not read)"]);
    let verdict = scene.and(running("a", 2, &with_gpu())).verdict_of("hello");
    assert_eq!(verdict, Verdict::Unknown(Unknown::UnreadDeviceClass(GPU.into())));
}

#[test]
fn a_containers_claim_needs_the_pods_which_fission_drops() {
    let resources = json!({"resources": {"claims": [{"name": "gpu"}]}});
    let pod_claims = json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]});
    let in_container = json!({"runtime": {"container": resources}});
    for spec in [resources, in_container] {
        let environment = environment().spec(spec).podspec(pod_claims.clone());
        let sizing = zones(&json!({}), [environment]).sizing();
        assert_eq!((sizing.capacity, sizing.ceiling.limited_by), (0, Limit::Rejected));
        assert!(sizing.rejection.unwrap().contains("resources.claims names gpu"));
    }
}

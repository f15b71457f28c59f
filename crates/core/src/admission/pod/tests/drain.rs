//! The same with a drain image.

use std::time::Duration;

use serde_json::{Value, json};

use super::{PodAnswer, Server, submitted, tier};
use crate::{
    drain::NoDrain,
    model::{Key, Pod},
    testing::{Edit, container, deployment, function, object},
};

/// As Fission makes them. The fetcher can be first.
fn containers() -> Value {
    let sleep = json!({"lifecycle": {"preStop": {"sleep": {"seconds": 360}}}});
    let ports = json!({"ports": [{"name": "http-env", "containerPort": 8888}]});
    let runtime = container("python", "980m").with(sleep.clone()).with(ports);
    json!({"containers": [container("fetcher", "10m").with(sleep), runtime]})
}

fn replica(name: &str) -> Value {
    submitted(name).spec(containers())
}

fn server(objects: impl IntoIterator<Item = Value>) -> Server {
    let deployment = deployment("hello", 100).spec(json!({"template": {"spec": containers()}}));
    let mut server = Server::new([deployment].into_iter().chain(objects));
    server.scene.settings.tiers.drain_image = Some("image".into());
    server
}

fn has_drain(pod: &Value) -> bool {
    pod["spec"]["containers"][2]["name"] == "autofission-drain"
}

fn runtime_hook(pod: &Value) -> &Value {
    &pod["spec"]["containers"][1]["lifecycle"]["preStop"]
}

#[test]
fn the_port_name_moves_to_the_drain_and_the_runtime_waits_for_it() {
    let mut server = server([]);
    let mut probed = replica("a");
    probed["spec"]["containers"][1]["livenessProbe"] = json!({"tcpSocket": {"port": "http-env"}});
    probed["spec"]["containers"][0]["readinessProbe"] =
        json!({"tcpSocket": {"port": 8000}, "failureThreshold": 30});
    let pod = server.admit(&probed);
    let [fetcher, runtime, drain] = &pod["spec"]["containers"].as_array().unwrap()[..] else {
        panic!("{pod}");
    };
    assert_eq!(fetcher["lifecycle"], json!({}));
    assert_eq!(fetcher["readinessProbe"], Value::Null);
    assert_eq!(
        fetcher["startupProbe"],
        json!({"tcpSocket": {"port": 8000}, "failureThreshold": i32::MAX, "successThreshold": 1})
    );
    assert_eq!(runtime["ports"], json!([{"containerPort": 8888}]));
    assert_eq!(runtime["livenessProbe"]["tcpSocket"]["port"], 8888);
    assert_eq!(
        runtime_hook(&pod)["exec"]["command"],
        json!(["/autofission-drain/autofission", "await-drain", "127.0.0.1:8890", "--interrupt=1"])
    );
    assert_eq!(drain["ports"][0]["name"], "http-env");
    assert_eq!(drain["resources"], fetcher["resources"]);
    assert_eq!(server.decide(&pod, false, server.now), PodAnswer::Admit(Vec::new()));
}

#[test]
fn process_1_is_not_interrupted_where_it_is_not_the_runtime() {
    for field in ["hostPID", "shareProcessNamespace"] {
        let pod = server([]).admit(&replica("a").spec(json!({field: true})));
        assert!(has_drain(&pod) && !runtime_hook(&pod).to_string().contains("interrupt"));
    }
}

#[test]
fn the_grace_is_raised_to_the_longest_call_and_capped_for_surplus() {
    let with = |spec| function("hello").spec(spec);
    let stream = |seconds| with(json!({"streaming": {"maxDurationSeconds": seconds}}));
    for (function, own, expected) in [
        (function("hello"), 0, [65, 65]),
        (function("hello"), 360, [360, 65]),
        (with(json!({"functionTimeout": 600})), 0, [605, 90]),
        (function("hello").annotated("surplus-grace-seconds", "10"), 0, [65, 10]),
        (stream(20), 0, [25, 25]),
        (stream(0), 0, [90, 90]),
    ] {
        let mut server = server([function]);
        let grace = json!({"terminationGracePeriodSeconds": own});
        let pods = ["a", "b"].map(|name| server.create(&replica(name).spec(grace.clone())));
        assert_eq!(pods.each_ref().map(tier), ["base", "surplus"]);
        assert_eq!(pods.map(|pod| pod["spec"]["terminationGracePeriodSeconds"].clone()), expected);
    }
}

#[test]
fn a_replica_that_requests_would_pass_by_sleeps_instead() {
    let service = |target: Value| {
        let ports = json!([{"port": 80, "targetPort": target}]);
        let service = object("Service", "hello").labelled("functionUid", "hello");
        service.spec(json!({"selector": {"functionUid": "hello"}, "ports": ports}))
    };
    assert!(has_drain(&server([service("http-env".into())]).admit(&replica("a"))));
    let pod = server([service(8888.into())]).admit(&replica("a"));
    assert!(!has_drain(&pod));
    assert_eq!(*runtime_hook(&pod), json!({"sleep": {"seconds": 360}}));
}

#[test]
fn after_a_failure_replicas_go_without_for_ten_minutes() {
    for (state, restarts, fails) in [
        (json!({"waiting": {"reason": "ImagePullBackOff"}}), 0, true),
        (json!({"waiting": {"reason": "CreateContainerConfigError"}}), 0, true),
        (json!({"terminated": {"reason": "StartError"}}), 1, true),
        (json!({"terminated": {"reason": "OOMKilled"}}), 0, false),
        (json!({"waiting": {"reason": "ContainerCreating"}}), 0, false),
        (json!({"running": {}}), 3, false),
    ] {
        let mut server = server([]);
        let status = json!({"name": "autofission-drain", "state": state, "restartCount": restarts});
        let stuck = server.create(&replica("a")).status(json!({"containerStatuses": [status]}));
        let stuck: Pod = serde_json::from_value(stuck).unwrap();
        server.drain_failures.observe_pod(&stuck, server.now);
        server.now += Duration::from_secs(599);
        assert_eq!(has_drain(&server.admit(&replica("b"))), !fails, "{state}");
        server.now += Duration::from_secs(1);
        assert!(has_drain(&server.admit(&replica("c"))), "{state}");
    }
}

#[test]
fn a_network_policy_is_an_obstacle_only_if_it_admits_8888_and_not_the_drain() {
    let router =
        json!({"namespaceSelector": {}, "podSelector": {"matchLabels": {"svc": "router"}}});
    let other = json!({"podSelector": {"matchLabels": {"app": "prometheus"}}});
    let rule = |peer: &Value, ports: Value| json!({"from": [peer], "ports": [ports]});
    let runtime = rule(&router, json!({"port": 8888}));
    for (rules, blocks) in [
        (json!([]), false),
        (json!([{}]), false),
        (json!([runtime]), true),
        (json!([runtime, rule(&router, json!({"port": 8890}))]), false),
        (json!([runtime, rule(&other, json!({"port": 8890}))]), true),
        (json!([runtime, rule(&router, json!({"port": 8890, "protocol": "UDP"}))]), true),
        (json!([rule(&router, json!({"port": 8000, "endPort": 9000}))]), false),
        (json!([rule(&router, json!({"port": "http-env"}))]), false),
    ] {
        let ingress = object("NetworkPolicy", "in").spec(json!({"ingress": rules}));
        let decisions = server([ingress]).scene.decisions();
        let plan = decisions.plans.get(&Key::new("default", "hello")).unwrap();
        let expected = NoDrain::IngressPolicy(Key::new("default", "in"));
        assert_eq!(plan.drain.clone().unwrap().err(), blocks.then_some(expected), "{rules}");
    }
    let egress = json!({"egress": [{"ports": [{"port": 8888}]}]});
    let egress = object("NetworkPolicy", "out").in_namespace("fission").spec(egress);
    assert!(!has_drain(&server([egress]).admit(&replica("a"))));
}

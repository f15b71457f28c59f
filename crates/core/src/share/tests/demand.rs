//! A Function that cannot have Pods takes nothing from one that can.

use serde_json::{Value, json};

use super::scenarios::{busy, fair, with_pod};
use crate::{
    plan::Sharing,
    testing::{Edit, deployment, function, node, object, replica, replicas},
};

/// The ceiling of a busy Function beside these, on a node for 20, whether or not it runs them yet.
#[track_caller]
fn assert_ceiling_beside(others: &[Value], expected: u32) {
    for sharing in [Sharing::Fair, Sharing::Namespace] {
        for running in [0, expected as usize] {
            let scene = fair(&[node("n", "20")], &[busy("a")]).and(others.to_vec());
            let mut scene = scene.and(replicas("a", "n", running));
            scene.settings.sharing = sharing;
            assert_eq!(
                scene.sizing_of("a").ceiling.replicas,
                expected,
                "{sharing:?}, {running} running"
            );
        }
    }
}

fn large() -> Value {
    function("b").strategy(json!({"MinScale": 15, "MaxScale": 15}))
}

fn failing(message: &str) -> Value {
    let condition = json!({"type": "ReplicaFailure", "status": "True", "message": message});
    deployment("b", 15).status(json!({"conditions": [condition]}))
}

#[test]
fn one_in_a_namespace_that_fission_does_not_serve() {
    let executor = |namespaces: &str| {
        let env = json!([{"name": "FISSION_RESOURCE_NAMESPACES", "value": namespaces}]);
        let pod = json!({"spec": {"containers": [{"name": "executor", "env": env}]}});
        object("Deployment", "executor").in_namespace("fission").spec(json!({"template": pod}))
    };
    // Without a fetcher its replica is a little smaller, which leaves no room for another.
    assert_ceiling_beside(&[large().in_namespace("other"), executor("default,other")], 5);
    assert_ceiling_beside(&[large().in_namespace("other"), executor("default")], 20);
}

#[test]
fn one_that_fission_will_not_deploy() {
    assert_ceiling_beside(&[large().spec(json!({"environment": {"namespace": ""}}))], 20);
}

#[test]
fn one_that_is_about_to_be_deployed_wants_its_min_scale() {
    let small = function("b").strategy(json!({"MinScale": 2, "MaxScale": 9}));
    assert_ceiling_beside(&[small], 18);
}

#[test]
fn one_whose_pods_are_refused_keeps_only_those_that_run() {
    assert_ceiling_beside(&[large(), failing("pods is forbidden: exceeded quota: small")], 5);
    let refused = [large(), failing("admission webhook denied the request")];
    assert_ceiling_beside(&refused, 20);
    assert_ceiling_beside(&[&refused[..], &replicas("b", "n", 2)].concat(), 18);
}

#[test]
fn one_whose_pods_wait_for_something_other_than_room() {
    let gated = json!({"schedulingGates": [{"name": "example.test/hold"}]});
    for spec in [gated, json!({"schedulerName": "absent"})] {
        let [function, deployment] = with_pod([large(), deployment("b", 15)], spec.clone());
        assert_ceiling_beside(&[function, deployment, replica("b", "b-0").spec(spec)], 20);
    }
}

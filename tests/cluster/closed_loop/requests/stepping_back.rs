//! Where a replica cannot have a drain, its Function runs without one.

use serde_json::{Value, json};

use super::{Traffic, defaults, function};
use crate::closed_loop::install::Chart;
use crate::scene::assert_mentions;
use test_support::traffic::{OnSigterm, UNPULLABLE_IMAGE};
use test_support::{
    Object, bare_environment, eventually, eventually_eq, eventually_some, object, pod,
};

impl Traffic {
    /// Its one replica answers, has no drain, and would sleep through the raised grace.
    #[track_caller]
    fn runs_without_a_drain(&self, name: &str) -> Value {
        self.scale(name, 1);
        self.each_replica_is_reached(name);
        assert_eq!(self.drains(name), 0, "{name}");
        let spec = self.pods(name)[0]["spec"].take();
        assert_eq!(spec["terminationGracePeriodSeconds"], 65, "{name}");
        spec["containers"][0]["lifecycle"]["preStop"].clone()
    }

    fn ask(&self, arguments: &[&str]) -> String {
        let stdout = self.plane.autofission().args(arguments).run().stdout;
        stdout.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn drain_failure(&self, name: &str) -> String {
        let events = || self.api.events(&self.function(name), "DrainFailed").pop();
        eventually_some("an Event", events).text("/note").to_owned()
    }
}

fn with_container(name: &str, container: Value) -> Value {
    let container = container.with(json!({"name": name}));
    bare_environment(name).with(json!({"spec": {"runtime": {"container": container}}}))
}

fn admitting(function: &str, port: u16) -> Value {
    object("NetworkPolicy", &format!("{function}-{port}")).with(json!({"spec": {
        "podSelector": {"matchLabels": {"functionName": function}},
        "ingress": [{"ports": [{"port": port}]}],
    }}))
}

#[test]
fn each_obstacle_leaves_the_function_running_and_is_explained() {
    let traffic = Traffic::start(&defaults(), OnSigterm::Exit);
    let sleep = json!({"sleep": {"seconds": 65}});
    let own_hook = json!({"exec": {"command": ["flush"]}});
    let named = json!({"name": "http-env", "containerPort": 8888});
    traffic.api.create(&admitting("fenced", 8888));
    for (name, container, hook, cause) in [
        ("hooked", json!({"lifecycle": {"preStop": own_hook}}), &own_hook, "hook of its own"),
        ("taken", json!({"ports": [named, {"containerPort": 8890}]}), &sleep, "is taken"),
        ("unnamed", json!({"ports": [{"containerPort": 8888}]}), &sleep, "the name http-env"),
        ("fenced", json!({}), &sleep, "NetworkPolicy fenced-8888"),
    ] {
        traffic.deploy_in(&function(name), &with_container(name, container));
        assert_eq!(traffic.runs_without_a_drain(name), *hook, "{name}");
        for command in [&["explain", name][..], &["doctor"]] {
            assert_mentions(&traffic.ask(command), &[cause, "endpointLB"]);
        }
    }
    traffic.deploy(&function("declined").annotated("drain", "false"));
    assert_eq!(traffic.runs_without_a_drain("declined"), sleep);

    // Once the port is open new replicas get a drain, and the old one is left alone.
    traffic.api.create(&admitting("fenced", 8890));
    eventually_eq("the Service", json!("http-env"), || traffic.target_port("fenced"));
    traffic.scale("fenced", 2);
    assert_eq!(traffic.drains("fenced"), 1);
    assert_mentions(&traffic.ask(&["doctor"]), &["no drain", "kubectl rollout restart"]);

    // When it closes again, the router has to pass that drain by.
    traffic.api.delete(&admitting("fenced", 8890));
    eventually_eq("the Service", json!(8888), || traffic.target_port("fenced"));
}

#[test]
fn a_replica_whose_drain_cannot_be_pulled_is_replaced_by_one_without() {
    let values = defaults().values.with(json!({"drain": {"image": UNPULLABLE_IMAGE}}));
    let traffic = Traffic::start(&Chart { values, ..defaults() }, OnSigterm::Exit);
    traffic.deploy(&function("hello"));
    traffic.runs_without_a_drain("hello");
    assert_mentions(&traffic.drain_failure("hello"), &["ErrImagePull"]);

    traffic.scale("hello", 4);
    let history = traffic.kubelet.history("functionName", "hello");
    assert_eq!(history.iter().filter(|pod| pod.has_drain).count(), 1, "it was tried again at once");
}

#[test]
fn where_a_policy_refuses_the_drain_replicas_go_without() {
    let traffic = Traffic::start(&defaults(), OnSigterm::Exit);
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"],
    });
    let expression = "object.spec.containers.all(each, each.image.startsWith('example.test/'))";
    traffic.api.load(&[
        object("ValidatingAdmissionPolicy", "images").with(json!({"spec": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": expression, "message": "foreign image"}],
        }})),
        object("ValidatingAdmissionPolicyBinding", "images")
            .with(json!({"spec": {"policyName": "images", "validationActions": ["Deny"]}})),
    ]);
    let mut foreign = pod("foreign", "1m", "1Mi");
    foreign["spec"]["containers"][0]["image"] = "foreign".into();
    eventually("the policy", || !traffic.api.dry_run(&foreign).is_success());

    traffic.deploy(&function("hello"));
    traffic.runs_without_a_drain("hello");
    assert_mentions(&traffic.drain_failure("hello"), &["foreign image"]);
}

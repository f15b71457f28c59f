//! The reviews that the real `fission` CLI and executor caused.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::scene::{
    assert_mentions, assert_plain, assert_quiet, assert_warns, follower, make_replicas_preemptible,
};
use test_support::{
    ControlPlane, Object, Webhook, bare_environment, environment, files_in, fixture,
    function_deployment, node,
};

enum Outcome {
    /// Admitted with no patch and no warning.
    Untouched,
    /// Admitted with this `MaxScale`, and a warning with these words; with no words, no warning.
    Stored(i64, &'static [&'static str]),
    Refused(&'static [&'static str]),
}

use Outcome::{Refused, Stored, Untouched};

/// On 4 CPUs fit 15 replicas of `hello`, 36 of the Environment `py`, and 8 of `node`.
const EXPECTED: [(&str, Outcome); 14] = [
    ("01-create", Stored(15, &["500", "15", "cpu"])),
    ("02-executor-adds-finalizer", Untouched),
    ("03-create-by-annotation", Stored(1, &[])),
    ("04-create-zero-maxscale", Stored(36, &[])),
    ("05-create-poolmgr", Refused(&["--executortype", "newdeploy"])),
    ("06-create-without-requests", Refused(&["--mincpu", "--minmemory"])),
    ("07-update-code", Untouched),
    ("08-update-resources", Stored(15, &["resources", "kubectl set resources"])),
    ("09-update-drops-opt-in", Stored(1, &["cluster-capacity"])),
    ("10-update-minscale-to-zero", Stored(1, &["MinScale", "0"])),
    ("11-label-deployed", Stored(5, &["label", "annotation"])),
    ("12-executor-removes-finalizer", Untouched),
    ("13-spec-apply-first", Stored(3, &[])),
    ("14-spec-apply-again", Stored(14, &["kubectl annotate", "max-scale"])),
];

fn recorded(name: &str) -> Value {
    let path = fixture(&format!("reviews/{name}.json"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn deployment_before(name: &str, cpu: &str, memory: &str) -> Value {
    let mut deployment = function_deployment(&recorded(name)["request"]["oldObject"], cpu, memory);
    let resources = &mut deployment["spec"]["template"]["spec"]["containers"][0]["resources"];
    resources["limits"] = resources["requests"].clone();
    deployment
}

/// Calls both routes as the API server does. Gives what it would store, and the warnings.
fn admit(webhook: &Webhook, mut review: Value) -> Result<(Value, Vec<String>), String> {
    let mut warnings = Vec::new();
    for route in ["/mutate", "/validate"] {
        let response = webhook.ask(route, &review);
        assert_eq!(response["uid"], review["request"]["uid"]);
        if response["allowed"] == false {
            return Err(response.text("/status/message").to_owned());
        }
        let said = response["warnings"].as_array().into_iter().flatten();
        warnings.extend(said.map(|warning| warning.text("").to_owned()));
        if let Some(patch) = response["patch"].as_str() {
            assert_eq!((route, &response["patchType"]), ("/mutate", &json!("JSONPatch")));
            let patch = BASE64_STANDARD.decode(patch).unwrap();
            let patch: json_patch::Patch = serde_json::from_slice(&patch).unwrap();
            json_patch::patch(&mut review["request"]["object"], &patch).unwrap();
        }
    }
    Ok((review["request"]["object"].take(), warnings))
}

#[test]
fn each_recorded_review_gets_its_answer() {
    assert_eq!(files_in(&fixture("reviews"), "json").len(), EXPECTED.len());
    let plane = ControlPlane::lease();
    make_replicas_preemptible(&plane);
    plane.api.load(&[
        node("a", "4", "64Gi"),
        environment("py", "100m", "128Mi"),
        environment("node", "490m", "128Mi"),
        bare_environment("bare"),
        deployment_before("07-update-code", "250m", "256Mi"),
        deployment_before("11-label-deployed", "100m", "128Mi"),
    ]);
    let webhook = follower(&plane).unregistered_webhook();

    for (name, expected) in EXPECTED {
        println!("{name}");
        let review = recorded(name);
        match (admit(&webhook, review.clone()), expected) {
            (Ok((stored, warnings)), Untouched) => {
                assert_eq!(stored, review["request"]["object"]);
                assert_quiet(&warnings);
            }
            (Ok((stored, warnings)), Stored(max_scale, words)) => {
                let submitted = review["request"]["object"].clone();
                assert_eq!(stored["spec"], submitted.with_max_scale(max_scale)["spec"]);
                if words.is_empty() {
                    assert_quiet(&warnings);
                } else {
                    assert_warns(&warnings, words);
                }
            }
            (Err(message), Refused(words)) => {
                assert_plain(&message);
                assert_mentions(&message, words);
            }
            (answer, _) => panic!("{name}: {answer:#?}"),
        }
    }
}

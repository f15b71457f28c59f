//! A dry run, as a first day's trial.

use serde_json::json;

use crate::scene::{assert_mentions, room_for};
use test_support::{
    Crds, Object, eventually, eventually_eq, function, function_deployment, release::Release,
};

#[test]
fn nothing_is_changed_or_refused_and_status_and_the_metrics_show_what_would_be() {
    let plane = room_for(8);
    let api = &plane.api;
    Crds::CertManager.install(api);
    plane.start_controllers(&["deployment", "replicaset", "job"]);
    let values = json!({"controller": {"dryRun": true}, "webhook": {"failurePolicy": "Fail"}});
    let release = Release::new(&plane, "autofission").with(values);
    release.deploy("install", &[]).succeeds();
    let configurations = release.configurations();
    assert!(configurations.iter().all(|each| each["webhooks"][0]["failurePolicy"] == "Ignore"));
    release.issue_certificate();
    let replicas = release.start_replicas(1);
    plane.wait_for_tiers();

    let pooled = function("pooled", "python").with_strategy(json!({"ExecutorType": "poolmgr"}));
    eventually("a warning", || {
        api.dry_run(&pooled).warnings.concat().contains("it would be refused")
    });
    api.create(&pooled);
    let reply = api.try_create(&function("hello", "python").with_max_scale(50));
    assert_mentions(&reply.warnings.concat(), &["dry run", "MaxScale 50 is lowered to 7"]);
    let hello = reply.ok();
    assert_eq!((hello.max_scale(), hello.annotation("previous-maxscale")), (50, ""));

    let deployment =
        function_deployment(&hello, "490m", "240Mi").with(json!({"spec": {"replicas": 3}}));
    api.create(&deployment);
    let pods = || api.list_where("Pod", "labelSelector=executorType");
    eventually_eq("the replicas", 3, || pods().len());
    eventually("a ceiling", || {
        replicas.metrics(0).of_function("ceiling", "hello") < Some(50)
            && replicas.metrics(0).of_function("ceiling", "hello").is_some()
    });
    let status = plane.autofission().arg("status").run().succeeds();
    assert_mentions(&(status.stdout + &status.stderr), &["hello", "50", "dry run"]);

    release.uninstall();
    assert_eq!(api.get(&hello), hello);
    for pod in pods() {
        assert!(pod["metadata"]["annotations"].is_null() && pod["spec"]["priority"] == 0, "{pod}");
    }
    assert!(api.list("Event").iter().all(|event| event["regarding"]["kind"] != "Function"));
}

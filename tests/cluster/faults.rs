//! The API server, the way to it or the cluster fails. Each scenario ends with the right ceiling, and
//! has written no other meanwhile.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::proxy::{Fate, Proxy};
use crate::scene::{assert_mentions, assert_warns, room_for, service};
use test_support::{
    Autofission, ControlPlane, Crds, Daemon, Object, consistently, environment, eventually,
    eventually_eq, eventually_within, function, node, object, review, scratch,
};

/// Longer than the 2 s between two writes, so that a wrong one would have had its turn.
const A_WHILE: Duration = Duration::from_millis(2500);
const EAGER: [&str; 3] = ["--settle-seconds=0", "--yield-seconds=0", "--interval-seconds=0.2"];
const LIST_OF_PODS: &str = "Failed&limit=";

/// The Function `hello` and a daemon that has given it 8 and would write any change at once.
fn managed(plane: &ControlPlane, autofission: Autofission) -> (Value, Daemon) {
    let hello = plane.api.create(&function("hello", "python"));
    let daemon = autofission.args(EAGER).daemon();
    daemon.wait_for_log("to 8");
    eventually("its Event", || !plane.api.events(&hello, "MaxScaleChanged").is_empty());
    (hello, daemon)
}

/// These were stored in turn, and no other.
#[track_caller]
fn assert_writes(plane: &ControlPlane, function: &Value, values: &[i64]) {
    eventually_eq("MaxScale", values[values.len() - 1], || plane.api.max_scale(function));
    assert_eq!(plane.api.get(function)["metadata"]["generation"], values.len() + 1);
}

fn is_stale(daemon: &Daemon) -> bool {
    daemon.metrics().count("autofission_ledger_stale", &[]) == 1
}

#[test]
fn a_killed_api_server_is_logged_once_and_followed_again_after_its_restart() {
    let plane = room_for(8);
    let (hello, daemon) = managed(&plane, plane.autofission().arg("--max-age-seconds=4"));

    plane.kill_api_server();
    daemon.wait_for_log("nothing is written");
    let log = daemon.log();
    assert_mentions(&log, &["Check that the API server is reachable"]);
    consistently("the log", A_WHILE, || daemon.log() == log);
    assert!(is_stale(&daemon) && daemon.http.answers("/readyz"));

    plane.start_api_server();
    plane.api.create(&service("web", 3));
    assert_writes(&plane, &hello, &[8, 5]);
    daemon.wait_for_log("capacity is known again");
}

#[test]
fn a_silent_connection_is_noticed_and_reviews_are_admitted_meanwhile() {
    let plane = room_for(8);
    let proxy = Proxy::before(&plane);
    let hello = plane.api.create(&function("hello", "python"));
    let flags = ["--max-age-seconds=4", "--request-timeout-seconds=2"];
    let webhook = proxy.autofission().args(EAGER).args(flags).unregistered_webhook();
    assert_writes(&plane, &hello, &[8]);

    proxy.silence();
    plane.api.create(&service("web", 3));
    eventually("staleness", || is_stale(&webhook.daemon));
    assert!(webhook.daemon.metrics().value("autofission_ledger_age_seconds", &[]).unwrap() > 4.0);

    webhook.daemon.wait_for_log("nothing is written");
    let large = function("large", "python").with_max_scale(500);
    let answer = webhook.ask("/mutate", &review(&large, None));
    assert_eq!(answer["allowed"], true);
    let warnings: Vec<String> = serde_json::from_value(answer["warnings"].clone()).unwrap();
    assert_warns(&warnings, &["capacity is unknown"]);

    proxy.mend();
    assert_writes(&plane, &hello, &[8, 5]);
}

#[test]
fn an_expired_watch_is_listed_again_page_by_page_and_what_went_is_forgotten() {
    let plane = room_for(12);
    let proxy = Proxy::before(&plane);
    let services = plane.api.load(&["a", "b", "c", "d"].map(|name| service(name, 1)));
    let (hello, daemon) = managed(&plane, proxy.autofission());

    proxy.silence();
    plane.api.delete(&services[0]);
    let mut expired = false;
    proxy.decide(move |request| {
        if request.contains("/pods") && !std::mem::replace(&mut expired, true) {
            Fate::Expire
        } else {
            Fate::Rewrite(request.replace("limit=", "limit=1&was="))
        }
    });
    proxy.cut();
    assert_writes(&plane, &hello, &[8, 9]);
    assert!(proxy.count("continue=") >= 2, "{}", daemon.log());
}

#[test]
fn throttling_is_waited_out_as_asked_and_the_watch_resumes_without_a_list() {
    let plane = room_for(8);
    let proxy = Proxy::before(&plane);
    let (hello, daemon) = managed(&plane, proxy.autofission());
    eventually("the watch of Pods", || proxy.count("/pods") == 2);

    proxy.decide(|_| Fate::Throttle(7));
    proxy.cut();
    eventually("a refusal of Pods", || {
        daemon.log().lines().any(|line| line.contains(" pods ") && line.contains("HTTP 429"))
    });
    let asked = proxy.count("/pods");
    // The resumed watch replays this Pod, whose state must not be written.
    plane.api.delete(&plane.api.create(&service("job", 6)));
    plane.api.create(&service("web", 3));
    proxy.decide(|r| if r.starts_with("PATCH") { Fate::Throttle(1) } else { Fate::Pass });
    consistently("the pause", Duration::from_millis(5500), || proxy.count("/pods") == asked);

    daemon.wait_for_log("cannot patch functions");
    assert!(daemon.metrics().count("autofission_writes_total", &[("outcome", "failed")]) > 0);
    proxy.mend();
    assert_writes(&plane, &hello, &[8, 5]);
    assert_eq!(proxy.count(LIST_OF_PODS), 1, "{}", daemon.log());
}

#[test]
fn a_refused_token_is_read_again() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let token = scratch("account").join("token");
    std::fs::write(&token, "expired").unwrap();
    let kubeconfig = plane.kubeconfig_for(plane.port, "");
    let mut config: Value = serde_json::from_slice(&std::fs::read(&kubeconfig).unwrap()).unwrap();
    config["users"][0]["user"] = json!({"tokenFile": token});
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let daemon = Autofission::new().kubeconfig(&kubeconfig).unready_daemon();
    daemon.wait_for_log("HTTP 401");

    std::fs::write(&token, &plane.autofission_token).unwrap();
    // The client on its own reads the file every 50 s.
    eventually_within(Duration::from_secs(20), "MaxScale", || plane.api.max_scale(&hello) == 8);
}

#[test]
fn patches_that_hang_in_some_namespaces_delay_none_in_another() {
    let plane = room_for(8);
    for namespace in ["a", "b", "c"] {
        plane.api.create(&object("Namespace", namespace));
        plane.api.create(&environment("python", "490m", "240Mi").in_namespace(namespace));
        for index in 0..8 {
            plane.api.create(&function(&format!("f{index}"), "python").in_namespace(namespace));
        }
    }
    let hello = plane.api.create(&function("hello", "python"));
    let proxy = Proxy::before(&plane);
    proxy.decide(|request| {
        let is_write = request.starts_with("PATCH") || request.starts_with("POST");
        if is_write && !request.contains("/default/") { Fate::Hang } else { Fate::Pass }
    });
    let patient = || proxy.autofission().arg("--request-timeout-seconds=600");
    let mut once = patient().arg("--once").spawn();
    assert_writes(&plane, &hello, &[8]);
    once.kill();

    plane.api.create(&service("web", 3));
    let _daemon = patient().args(EAGER).daemon();
    assert_writes(&plane, &hello, &[8, 5]);
    plane.api.create(&service("more", 1));
    assert_writes(&plane, &hello, &[8, 5, 4]);
    assert!(proxy.count("PATCH /apis/fission.io/v1/namespaces/a/") <= 8);
}

#[test]
fn states_that_passed_while_a_watch_was_down_are_never_written() {
    let plane = room_for(8);
    let proxy = Proxy::before(&plane);
    let (hello, daemon) = managed(&plane, proxy.autofission());

    proxy.decide(|request| if request.contains("/pods") { Fate::Refuse(503) } else { Fate::Pass });
    proxy.cut();
    daemon.wait_for_log("HTTP 503");
    let job = plane.api.create(&service("job", 6));
    for turn in 0..100 {
        plane.api.patch(&job, &json!({"metadata": {"labels": {"turn": turn.to_string()}}}));
    }
    plane.api.delete(&job);
    // With the Pod that comes with it, this node adds nothing.
    plane.api.load(&[node("b", "4", "8Gi"), service("web", 8).on_node("b")]);
    proxy.mend();
    daemon.wait_for_log("to a ceiling of 8");
    assert_writes(&plane, &hello, &[8]);
}

/// After a restore of etcd, a watch from the old version would open and then stay empty.
#[test]
fn an_unreachable_api_server_is_listed_afresh() {
    let plane = room_for(8);
    let proxy = Proxy::before(&plane);
    let (hello, daemon) = managed(&plane, proxy.autofission());

    proxy.decide(|_| Fate::Close);
    proxy.cut();
    daemon.wait_for_log("cannot list pods");
    let lists = proxy.count(LIST_OF_PODS);
    plane.api.create(&service("web", 3));
    proxy.mend();
    assert_writes(&plane, &hello, &[8, 5]);
    assert!(proxy.count(LIST_OF_PODS) > lists);
}

#[test]
fn fission_may_be_installed_after_the_start() {
    let plane = room_for(8);
    Crds::Fission.remove(&plane.api);
    let flags = ["--leader-elect", "--lease-namespace=default"];
    let mut daemon = plane.autofission().args(flags).unready_daemon();
    daemon.wait_for_log("install Fission");
    assert!(daemon.http.answers("/healthz"));
    consistently("no readiness and no Lease", Duration::from_secs(1), || {
        !daemon.http.answers("/readyz") && !plane.api.exists(&object("Lease", "autofission"))
    });

    Crds::Fission.install(&plane.api);
    plane.api.create(&environment("python", "490m", "240Mi"));
    let hello = plane.api.create(&function("hello", "python"));
    daemon.wait_until_ready();
    assert_writes(&plane, &hello, &[8]);
    assert_eq!(daemon.log().matches("cannot list functions").count(), 1, "{}", daemon.log());
}

fn quota_of(pods: &str) -> Value {
    let hard = json!({"hard": {"pods": pods}});
    object("ResourceQuota", "team").with(json!({"spec": hard, "status": hard}))
}

fn rules_without(withdrawn: &str) -> Value {
    let mut core =
        vec!["nodes", "pods", "namespaces", "limitranges", "resourcequotas", "configmaps"];
    core.retain(|resource| *resource != withdrawn);
    let groups =
        ["fission.io", "apps", "autoscaling", "node.k8s.io", "scheduling.k8s.io", "events.k8s.io"];
    json!([
        {"apiGroups": [""], "resources": core, "verbs": ["list", "watch"]},
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
    ])
}

#[test]
fn a_withdrawn_permission_stops_writes_and_forgets_no_quota() {
    let plane = room_for(20);
    let quota = &plane.api.load(&[quota_of("8")])[0];
    let account = plane.account("narrowed", &rules_without(""));
    let autofission = plane.autofission().kubeconfig(&account.kubeconfig);
    let (hello, daemon) = managed(&plane, autofission.arg("--max-age-seconds=4"));

    let role = object("ClusterRole", "narrowed");
    plane.api.patch(&role, &json!({"rules": rules_without("resourcequotas")}));
    daemon.wait_for_log("Grant list on resourcequotas");
    plane.api.create(&service("web", 15).in_namespace("fission"));
    eventually("staleness", || is_stale(&daemon));
    assert_writes(&plane, &hello, &[8]);

    plane.api.delete(quota);
    plane.api.patch(&role, &json!({"rules": rules_without("")}));
    assert_writes(&plane, &hello, &[8, 5]);
    assert_eq!(daemon.log().matches("Grant list").count(), 1, "{}", daemon.log());
}

/// A starting API server forbids everything for a moment, and so does a role that is not bound yet.
#[test]
fn a_start_while_all_is_forbidden_loses_neither_the_quotas_nor_the_own_name() {
    let plane = room_for(20);
    plane.api.load(&[quota_of("8")]);
    let hello = plane.api.create(&function("hello", "python"));
    let proxy = Proxy::before(&plane);
    // Here a refusal carries a Retry-After, which only the essential kinds wait for.
    proxy.decide(|_| Fate::Refuse(403));
    let webhook = std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("a refusal of quotas", || proxy.count("/resourcequotas") > 0);
            proxy.mend();
        });
        proxy.autofission().arg("--settle-seconds=0").unregistered_webhook()
    });
    assert_writes(&plane, &hello, &[8]);

    plane.register_webhook(&webhook.https.url, &webhook.authority.bundle());
    plane.api.create(&service("web", 15).in_namespace("fission"));
    assert_writes(&plane, &hello, &[8, 5]);
}

#[test]
fn while_no_node_is_ready_max_scale_stays() {
    let plane = room_for(8);
    let (hello, daemon) = managed(&plane, plane.autofission());
    let ready = |status| {
        let conditions = json!({"conditions": [{"type": "Ready", "status": status}]});
        plane.api.set_status(&object("Node", "a"), &conditions);
    };

    ready("Unknown");
    daemon.wait_for_log("no node is Ready");
    plane.api.create(&service("web", 3));
    consistently("MaxScale", A_WHILE, || plane.api.max_scale(&hello) == 8);
    ready("True");
    assert_writes(&plane, &hello, &[8, 5]);
    assert_eq!(daemon.log().matches("no node is Ready").count(), 1, "{}", daemon.log());
}

#[test]
fn a_user_who_writes_in_a_loop_loses_nothing_and_gets_the_ceiling() {
    let plane = room_for(8);
    let (hello, _daemon) = managed(&plane, plane.autofission());
    plane.api.create(&service("web", 3));

    let since = Instant::now();
    let mut turns = 0;
    loop {
        let reply = plane.api.try_update(&hello, |stored| {
            let last = stored["spec"]["functionTimeout"].as_i64();
            assert!(turns == 0 || last == Some(turns), "write {turns} was lost");
            stored.with(json!({"spec": {"functionTimeout": turns + 1}}))
        });
        turns += 1;
        match reply.ok().max_scale() {
            8 => assert!(since.elapsed() < test_support::PATIENCE, "no cut in {turns} writes"),
            other => break assert_eq!(other, 5),
        }
    }
    println!("the ceiling came after {turns} writes and {:?}", since.elapsed());
    assert_eq!(plane.api.get(&hello)["metadata"]["generation"], turns + 3);
}

#[test]
fn events_that_hang_delay_no_write() {
    let plane = room_for(8);
    let functions: Vec<_> = (0..10).map(|n| function(&format!("f{n}"), "python")).collect();
    plane.api.load(&functions);
    let proxy = Proxy::before(&plane);
    proxy.decide(|request| if request.ends_with("/events") { Fate::Hang } else { Fate::Pass });
    let _daemon = proxy.autofission().arg("--request-timeout-seconds=600").daemon();
    for function in &functions {
        assert_writes(&plane, function, &[8]);
    }
    eventually("an Event to be tried", || proxy.count("POST /apis/events") > 0);
}

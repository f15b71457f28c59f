//! Several replicas: who leads, how soon another takes over, and how one stops.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::proxy::{Fate, Proxy, connect};
use crate::scene::{assert_mentions, assert_warns, room_for, service};
use test_support::{
    Authority, Autofission, ControlPlane, Daemon, Object, consistently, eventually, eventually_eq,
    eventually_within, free_port, function, object, review, scratch,
};

const ELECTED: [&str; 3] = ["--leader-elect", "--lease-namespace=default", "--settle-seconds=0"];

fn leads(daemon: &Daemon) -> bool {
    daemon.metrics().count("autofission_leader", &[]) == 1
}

fn leader(autofission: Autofission) -> Daemon {
    let daemon = autofission.args(ELECTED).daemon();
    eventually("leadership", || leads(&daemon));
    daemon
}

fn lease() -> Value {
    object("Lease", "autofission")
}

fn holder(plane: &ControlPlane) -> String {
    plane.api.try_get(&lease()).json().text("/spec/holderIdentity").to_owned()
}

#[track_caller]
fn assert_takes_over(daemon: &Daemon, seconds: u64) {
    let since = Instant::now();
    eventually_within(Duration::from_secs(seconds), "the takeover", || leads(daemon));
    println!("took over after {:?}", since.elapsed());
}

#[test]
fn all_answer_reviews_one_writes_and_a_clean_stop_hands_over_within_3_s() {
    let plane = room_for(8);
    let mut first = leader(plane.autofission());
    let second = plane.autofission().args(ELECTED).webhook(&plane);
    let hello = plane.api.create(&function("hello", "python").with_max_scale(500));
    assert_eq!(hello.max_scale(), 8);
    plane.api.create(&service("web", 3));
    eventually_eq("MaxScale", 5, || plane.api.max_scale(&hello));
    assert!(!leads(&second.daemon));
    assert_eq!(second.daemon.metrics().count("autofission_writes_total", &[]), 0);

    first.signal(Signal::TERM);
    assert_takes_over(&second.daemon, 3);
    first.wait().succeeds();
    plane.api.create(&service("more", 1));
    eventually_eq("MaxScale", 4, || plane.api.max_scale(&hello));
}

#[test]
fn a_leader_killed_mid_pass_is_replaced_within_20_s_and_nothing_is_written_twice() {
    let plane = room_for(8);
    let functions: Vec<_> = (0..12).map(|n| function(&format!("f{n}"), "python")).collect();
    plane.api.load(&functions);
    let proxy = Proxy::before(&plane);
    let mut patches = 0;
    proxy.decide(move |request| {
        patches += usize::from(request.starts_with("PATCH"));
        if request.starts_with("PATCH") && patches > 5 { Fate::Hang } else { Fate::Pass }
    });
    let mut first = leader(proxy.autofission().arg("--request-timeout-seconds=600"));
    let second = plane.autofission().args(ELECTED).daemon();
    let done = || plane.api.list("Function").iter().filter(|f| f.max_scale() == 8).count();
    eventually_eq("Functions written", 5, done);

    first.kill();
    assert_takes_over(&second, 20);
    eventually_eq("Functions written", 12, done);
    assert!(plane.api.list("Function").iter().all(|f| f["metadata"]["generation"] == 2));
    let written = || second.metrics().count("autofission_writes_total", &[]);
    eventually_eq("writes of the second", 7, written);
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_before_another_starts() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let proxy = Proxy::before(&plane);
    let first = leader(proxy.autofission());
    let second = plane.autofission().args(ELECTED).daemon();
    first.wait_for_log("to 8");

    proxy.decide(|request| if request.contains("/leases") { Fate::Hang } else { Fate::Pass });
    eventually("the first to step down", || {
        let second_leads = leads(&second);
        let first_leads = leads(&first);
        assert!(!(first_leads && second_leads), "two leaders");
        !first_leads
    });
    plane.api.create(&service("web", 3));
    eventually_eq("MaxScale", 5, || plane.api.max_scale(&hello));
    assert_eq!(proxy.count("PATCH"), 1);
    first.wait_for_log("no longer leading");
    assert_eq!(first.log().matches("cannot get leases").count(), 1, "{}", first.log());
}

#[test]
fn a_stale_leader_gives_way_and_the_lease_rests_while_all_are_stale() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let proxies = [Proxy::before(&plane), Proxy::before(&plane)];
    let first = leader(proxies[0].autofission().arg("--max-age-seconds=3"));
    let second = proxies[1].autofission().args(ELECTED).arg("--max-age-seconds=3").daemon();
    let lose_pods = |proxy: &Proxy| {
        proxy.decide(|request| if request.contains("/pods") { Fate::Close } else { Fate::Pass });
    };

    lose_pods(&proxies[0]);
    // It gives way after about 12 s, and the Lease would last for 15 s more.
    assert_takes_over(&second, 22);
    first.wait_for_log("no longer leading: the view of the cluster is not current");
    plane.api.create(&service("web", 3));
    eventually_eq("MaxScale", 5, || plane.api.max_scale(&hello));

    lose_pods(&proxies[1]);
    eventually_eq("the holder", String::new(), || holder(&plane));
    let free = plane.api.get(&lease());
    consistently("the Lease", Duration::from_millis(2500), || plane.api.get(&lease()) == free);
    proxies[0].mend();
    assert_takes_over(&first, 14);
}

#[test]
fn a_deleted_lease_is_made_again_by_its_leader_and_never_gives_two() {
    let plane = room_for(8);
    let proxies = [Proxy::before(&plane), Proxy::before(&plane)];
    let first = leader(proxies[0].autofission());
    let second = proxies[1].autofission().args(ELECTED).daemon();
    let looks_again = || {
        let looks = proxies[1].count("/leases");
        eventually("the second to look", || proxies[1].count("/leases") > looks + 1);
    };
    looks_again();
    let before = holder(&plane);

    // The first is kept from the Lease until the second has seen that it is gone.
    proxies[0].decide(|request| if request.contains("/leases") { Fate::Close } else { Fate::Pass });
    first.wait_for_log("leases");
    plane.api.delete(&lease());
    looks_again();
    assert!(!leads(&second));
    proxies[0].mend();
    eventually_eq("the holder", before, || holder(&plane));
    eventually("the first to lead alone", || leads(&first) && !leads(&second));
}

#[test]
fn an_expired_lease_is_taken_whatever_its_clock_says_and_a_lost_one_is_respected() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let held_for = |seconds| {
        let time = "2999-01-01T00:00:00.000000Z";
        json!({"spec": {"holderIdentity": "other", "leaseDurationSeconds": seconds, "renewTime": time}})
    };
    plane.api.create(&lease().with(held_for(1)));
    let mut daemon = leader(plane.autofission());
    eventually_eq("MaxScale", 8, || plane.api.max_scale(&hello));

    plane.api.patch(&lease(), &held_for(3600));
    daemon.wait_for_log("no longer leading");
    plane.api.create(&service("web", 3));
    consistently("MaxScale", Duration::from_millis(2500), || plane.api.max_scale(&hello) == 8);
    daemon.terminate().succeeds();
    assert_eq!(holder(&plane), "other");
}

#[test]
fn after_sigterm_it_is_unready_keeps_answering_and_finishes_the_last_review() {
    let plane = room_for(8);
    let mut webhook = plane.autofission().arg("--shutdown-delay-seconds=3").unregistered_webhook();
    let question = review(&function("hello", "python"), None);
    let body = question.to_string();
    let mut last = connect(webhook.port, &webhook.authority.pem()).unwrap();
    write!(last, "POST /mutate HTTP/1.1\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();

    webhook.daemon.signal(Signal::TERM);
    eventually("unreadiness", || !webhook.daemon.http.answers("/readyz"));
    assert_eq!(webhook.ask("/validate", &question)["allowed"], true);
    eventually("the port to close", || TcpStream::connect(("127.0.0.1", webhook.port)).is_err());

    last.write_all(body.as_bytes()).unwrap();
    let mut answer = String::new();
    last.read_to_string(&mut answer).unwrap();
    assert_mentions(&answer, &["200 OK", "connection: close", r#""allowed":true"#]);
    webhook.daemon.wait().succeeds();
}

/// Stands in for kube-proxy: a port whose new connections go to the current endpoint.
fn balance(endpoint: Arc<AtomicU16>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let pipe = |from: &TcpStream, to: &TcpStream| {
        let mut from = from.try_clone().unwrap();
        let mut to = to.try_clone().unwrap();
        to.set_nodelay(true).unwrap();
        std::thread::spawn(move || {
            let _ = std::io::copy(&mut from, &mut to);
            let _ = to.shutdown(Shutdown::Write);
        });
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            if let Ok(server) = TcpStream::connect(("127.0.0.1", endpoint.load(SeqCst))) {
                pipe(&client, &server);
                pipe(&server, &client);
            }
        }
    });
    port
}

/// Ends the load however the scenario ends.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn a_rotation_and_a_rolling_restart_under_load_fail_no_review() {
    let plane = room_for(8);
    let authority = Authority::generate();
    let volume = scratch("tls");
    authority.issue(&["127.0.0.1"]).write(&volume);
    let start = || {
        let port = free_port();
        let autofission = plane.autofission().args(ELECTED).arg("--shutdown-delay-seconds=2");
        (autofission.serving(&volume, port).daemon(), port)
    };
    let (mut old, port) = start();
    let endpoint = Arc::new(AtomicU16::new(port));
    let url = format!("https://127.0.0.1:{}", balance(endpoint.clone()));
    plane.register_webhook(&url, &authority.bundle());

    let ended = AtomicBool::new(false);
    let admitted = AtomicUsize::new(0);
    let large = function("hello", "python").with_max_scale(500);
    let load = || {
        while !ended.load(SeqCst) {
            assert_eq!(plane.api.dry_run(&large).ok().max_scale(), 8);
            admitted.fetch_add(1, SeqCst);
        }
    };
    std::thread::scope(|scope| {
        let _end = Raise(&ended);
        for _ in 0..3 {
            scope.spawn(load);
        }
        for _ in 0..2 {
            authority.issue(&["127.0.0.1"]).write(&volume);
            eventually("the renewal", || old.log().matches("serving a certificate").count() > 1);

            let (new, port) = start();
            old.signal(Signal::TERM);
            eventually("unreadiness", || !old.http.answers("/readyz"));
            endpoint.store(port, SeqCst);
            old.wait().succeeds();
            eventually("reviews", || new.metrics().count("autofission_reviews_total", &[]) > 10);
            old = new;
        }
    });
    println!("{} writes were admitted", admitted.load(SeqCst));
}

#[test]
fn a_replica_that_has_not_read_the_cluster_admits_with_a_warning() {
    let plane = room_for(8);
    let proxy = Proxy::before(&plane);
    proxy.decide(|request| if request.contains("/pods") { Fate::Close } else { Fate::Pass });
    let volume = scratch("tls");
    let port = free_port();
    plane.authority.issue(&["127.0.0.1"]).write(&volume);
    let daemon = proxy.autofission().serving(&volume, port).unready_daemon();
    daemon.wait_for_log("cannot list pods");
    plane.register_webhook(&format!("https://127.0.0.1:{port}"), &plane.authority.bundle());

    let reply = plane.api.try_create(&function("hello", "python").with_max_scale(500));
    assert_warns(&reply.warnings, &["capacity is unknown"]);
    assert_eq!(reply.ok().max_scale(), 500);
    assert!(!daemon.http.answers("/readyz"));
    proxy.mend();
    eventually_eq("MaxScale", 8, || plane.api.max_scale(&reply.json()));

    // A dry run gets the answer of the real write, and stores nothing.
    let large = function("large", "python").with_max_scale(500);
    let tried = plane.api.dry_run(&large);
    assert!(!plane.api.exists(&large));
    let stored = plane.api.try_create(&large);
    assert_eq!((tried.ok().max_scale(), &tried.warnings), (8, &stored.warnings));
}

//! When a change is written. Times are checked only from below, which a busy machine cannot upset.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::scene::{room_for, run_replicas, service};
use test_support::{Daemon, Lease, Object, consistently, eventually_eq, function, node};

/// Longer than the 2 s that pass between any two writes.
const A_WHILE: Duration = Duration::from_secs(3);

/// A daemon that has found its one Function already at the ceiling.
struct Settled {
    daemon: Daemon,
    hello: Value,
    plane: Lease,
}

impl Settled {
    fn start(room: u32, replicas: u32, idle_timeout: u32, flags: &[&str]) -> Self {
        let plane = room_for(room);
        let idle = json!({"spec": {"idletimeout": idle_timeout}});
        let hello = plane.api.create(&function("hello", "python").with(idle));
        run_replicas(&plane, &hello, replicas);
        plane.autofission().once().succeeds();
        let daemon = plane.autofission().args(flags).daemon();
        let settled = Self { daemon, hello, plane };
        settled.calculates(room.into());
        settled
    }

    #[track_caller]
    fn calculates(&self, ceiling: i64) {
        eventually_eq("the ceiling", Some(ceiling), || {
            self.daemon.metrics().of_function("ceiling", "hello")
        });
    }

    #[track_caller]
    fn writes(&self, max_scale: i64) {
        eventually_eq("MaxScale", max_scale, || self.plane.api.max_scale(&self.hello));
    }

    #[track_caller]
    fn holds(&self, max_scale: i64, period: Duration) {
        consistently("MaxScale", period, || self.plane.api.max_scale(&self.hello) == max_scale);
    }

    fn loses_room_for(&self, replicas: u32) -> Value {
        self.plane.api.create(&service(&format!("service-{}", fastrand::u32(..)), replicas))
    }
}

#[test]
fn no_change_is_never_written() {
    let scene = Settled::start(8, 3, 120, &["--interval-seconds=0.1", "--settle-seconds=0"]);
    let passes = || scene.daemon.metrics().count("autofission_pass_duration_seconds_count", &[]);
    test_support::eventually("ten passes", || passes() >= 10);
    assert_eq!(scene.daemon.metrics().count("autofission_writes_total", &[]), 0);
}

#[test]
fn a_cut_below_the_running_replicas_must_last_before_it_is_written() {
    // No periodic pass comes to help: the wait itself must end in a write.
    let scene = Settled::start(8, 8, 120, &["--yield-seconds=3", "--interval-seconds=3600"]);
    let job = scene.loses_room_for(4);
    scene.calculates(4);
    scene.plane.api.delete(&job);
    scene.calculates(8);
    scene.holds(8, A_WHILE);

    let start = Instant::now();
    scene.loses_room_for(4);
    scene.writes(4);
    assert!(start.elapsed() >= Duration::from_secs(3), "the short Job's time was counted");
}

#[test]
fn small_changes_wait_and_large_or_own_ones_do_not() {
    let scene = Settled::start(40, 0, 120, &[]);
    scene.loses_room_for(1);
    scene.writes(39);

    scene.loses_room_for(1);
    scene.calculates(38);
    scene.holds(39, A_WHILE);

    let start = Instant::now();
    scene.loses_room_for(10);
    scene.writes(28);

    scene.plane.api.patch(&scene.hello, &json!({}).annotated("max-scale", "27"));
    scene.writes(27);
    assert!(start.elapsed() >= Duration::from_secs(2), "two writes came within 2 s");
}

#[test]
fn a_small_change_is_written_after_the_settle_time_or_twice_the_idle_timeout() {
    for (flag, idle_timeout) in [("--settle-seconds=4", 1), ("--settle-seconds=1", 2)] {
        let scene = Settled::start(40, 0, idle_timeout, &[flag, "--interval-seconds=3600"]);
        let start = Instant::now();
        for max_scale in [39, 38] {
            scene.loses_room_for(1);
            scene.writes(max_scale);
        }
        assert!(start.elapsed() >= Duration::from_secs(4), "{flag}");
    }
}

#[test]
fn a_function_near_its_ceiling_gets_every_change_at_once() {
    let scene = Settled::start(10, 10, 120, &[]);
    // The first raise finds the replicas at the limit, and any Function gets one small change at
    // once. Only the third shows that being near the limit counts.
    for (name, max_scale) in [("b", 11), ("c", 12), ("d", 13)] {
        scene.plane.api.create(&node(name, "500m", "1Gi"));
        scene.writes(max_scale);
    }
}

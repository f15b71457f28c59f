//! The ledger and the calculation alone, on one thread.

use std::{
    env,
    hint::black_box,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    figures::{Sheet, median, milliseconds},
    usage,
    world::{Mould, Workload, World, stored},
};
use autofission_core::{
    decide::{Decisions, decide},
    ledger::{Kind, Ledger, Object, WatchEvent},
    model::{CPU, MEMORY, Node},
    plan::{Settings, Sharing},
    reclaim::{Claim, ClaimHistory, ClaimState},
    scheduling::Accuracy,
};
use test_support::{Object as _, run};

const CHILD: &str = "AUTOFISSION_BENCH_WORLD";
const PASSES: usize = 9;
const EVENTS: usize = 2000;
const CLAIMS: usize = 200;
const CROWD: usize = 1000;

/// Each kind of cluster gets a process, so that none reuses the memory that another has freed.
pub fn measure(world: World, sheet: &mut Sheet) {
    for (name, world) in [
        ("Plain", world),
        ("Waiting", World { waiting: true, ..world }),
        ("Anti-affinity", World { anti_affinity: true, ..world }),
        ("Both", World { waiting: true, anti_affinity: true, ..world }),
        ("Full", World { borrowed: true, anti_affinity: true, ..world }),
    ] {
        let world = serde_json::to_string(&world).unwrap();
        let output = run(Command::new(env::current_exe().unwrap()).env(CHILD, world)).succeeds();
        for (label, value) in serde_json::from_str::<Vec<(String, f64)>>(&output.stdout).unwrap() {
            sheet.put(format!("{name}: {label}"), value);
        }
    }
}

/// Returns whether this process is such a child.
pub fn serve_as_child() -> bool {
    let Ok(world) = env::var(CHILD) else { return false };
    let world: World = serde_json::from_str(&world).unwrap();
    let functions: Vec<_> = world.functions().map(stored).collect();
    let entry = |object: &Value| {
        let kind = Kind::ALL.iter().find(|kind| kind.name() == object.text("/kind"));
        (*kind.unwrap(), object.to_string())
    };
    let mut objects: Vec<_> = functions.iter().map(entry).collect();
    let companions = functions.iter().flat_map(|function| world.companions(function));
    let setting = world.setting();
    objects.extend(setting.iter().cloned().chain(companions).map(|object| entry(&stored(object))));
    let workloads = world.workloads(&functions, stored);

    let resident = || usage::resident(std::process::id());
    let before = resident();
    let mut ledger = Ledger::default();
    let pods = workloads.iter().flat_map(Workload::pods).map(|pod| decode(Kind::Pod, &pod));
    for object in objects.iter().map(|(kind, json)| decode(*kind, json)).chain(pods) {
        ledger.apply(object);
    }
    let size = resident() - before;
    if world.borrowed {
        let figures = [("planning for 200 claims, ms", claims(world, ledger))];
        println!("{}", serde_json::to_string(&figures).unwrap());
        return true;
    }
    let [skipping, decoding, applying] = event(world, &mut ledger);
    let figures = [
        ("the ledger, MiB", size),
        ("skipping over an event's JSON, µs", skipping),
        ("decoding an event, µs", decoding),
        ("applying an event, µs", applying),
        ("a pass, ms", pass(&ledger, Sharing::Independent)),
        ("a first pass with fair sharing, ms", pass(&ledger, Sharing::Fair)),
    ];
    // Events cost the same in every kind of cluster.
    let plain = !world.waiting && !world.anti_affinity;
    let mut figures = figures.to_vec();
    figures.retain(|(label, _)| plain || !label.ends_with("µs"));
    for (label, sharing) in [
        ("a pass after one Pod changed, ms", Sharing::Independent),
        ("the same with fair sharing, ms", Sharing::Fair),
        ("the same with sharing by namespace, ms", Sharing::Namespace),
    ] {
        figures.push((label, later_pass(world, &mut ledger, sharing)));
    }
    if !world.waiting {
        figures.push(("a pass beside 1,000 waiting Pods, ms", crowded_pass(world, ledger)));
    }
    println!("{}", serde_json::to_string(&figures).unwrap());
    true
}

fn decode(kind: Kind, json: &str) -> Object {
    kind.decode(json.as_bytes()).unwrap()
}

/// Pods come and then go, while a pass holds a snapshot. The slower of the two counts.
fn event(world: World, ledger: &mut Ledger) -> [f64; 3] {
    let mould = Mould::new(&stored(world.passer_by()));
    let mut snapshot = None;
    let mut median_times = |change: &str| {
        let event = |number: usize| {
            if number.is_multiple_of(100) {
                snapshot.replace(ledger.snapshot(None));
            }
            let pod = mould.cast(number, &world.node(number * 37));
            let line = format!(r#"{{"type":"{change}","object":{pod}}}"#);
            let started = Instant::now();
            black_box(serde_json::from_str::<IgnoredAny>(&line)).unwrap();
            let skipped = Instant::now();
            let event = WatchEvent::read(Kind::Pod, line.as_bytes()).unwrap();
            let decoded = Instant::now();
            assert!(event.apply(ledger));
            [skipped - started, decoded - skipped, decoded.elapsed()]
                .map(|took| took.as_secs_f64() * 1e6)
        };
        let times: Vec<_> = (0..EVENTS).map(event).collect();
        [0, 1, 2].map(|step| median(times.iter().map(|time| time[step])))
    };
    let added = median_times("ADDED");
    let deleted = median_times("DELETED");
    [0, 1, 2].map(|step| added[step].max(deleted[step]))
}

/// The snapshot, every plan and every verdict, with nothing kept from an earlier pass.
fn pass(ledger: &Ledger, sharing: Sharing) -> f64 {
    let settings = Arc::new(Settings { sharing, ..Settings::default() });
    // A first pass with fair sharing makes every fill, and takes seconds on the largest cluster.
    let passes = if sharing == Sharing::Independent { PASSES } else { 1 };
    median((0..passes).map(|_| {
        let started = Instant::now();
        let reports = black_box(Decisions::at_once(ledger.snapshot(None), &settings).reports);
        let took = milliseconds(started.elapsed());
        assert!(reports.iter().all(|r| r.verdict.sizing().is_some_and(|s| s.capacity > 5)));
        took
    }))
}

/// As the controller makes it, with what the pass before has left.
fn later_pass(world: World, ledger: &mut Ledger, sharing: Sharing) -> f64 {
    let settings = Arc::new(Settings { sharing, ..Settings::default() });
    let mould = Mould::new(&stored(world.passer_by()));
    let mut history = ClaimHistory::default();
    let mut last = Decisions::at_once(ledger.snapshot(None), &settings);
    median((0..PASSES).map(|number| {
        let pod = decode(Kind::Pod, &mould.cast(number, &world.node(number * 37)));
        let key = pod.key();
        assert!(ledger.remove(Kind::Pod, key) || ledger.apply(pod));
        let started = Instant::now();
        let snapshot = ledger.snapshot(None);
        history.advance(&snapshot, Duration::ZERO);
        let decisions = decide(snapshot, &last.plans.settings, &history, Some(&last));
        history.record(&decisions);
        last = decisions;
        milliseconds(started.elapsed())
    }))
}

/// A later pass, with every waiting Pod placed by its scores.
fn crowded_pass(world: World, mut ledger: Ledger) -> f64 {
    for pod in world.crowd(CROWD, stored).iter().flat_map(Workload::pods) {
        ledger.apply(decode(Kind::Pod, &pod));
    }
    let earlier = Decisions::at_once(ledger.snapshot(None), &Arc::default());
    median((0..PASSES).map(|_| {
        let started = Instant::now();
        let decisions = decide(
            ledger.snapshot(None),
            &earlier.plans.settings,
            &ClaimHistory::default(),
            Some(&earlier),
        );
        let took = milliseconds(started.elapsed());
        assert_eq!(decisions.reports[0].verdict.sizing().unwrap().accuracy, Accuracy::Estimated);
        assert_eq!(decisions.fit_detail(&earlier.plans.all[0]).unwrap().waiting(), CROWD);
        took
    }))
}

/// What 200 waiting Pods add to a pass by becoming Unschedulable, on nodes that have nothing free.
fn claims(world: World, mut ledger: Ledger) -> f64 {
    for entry in ledger.snapshot(None).nodes {
        let mut node = Node::clone(&entry.node);
        for resource in [&*CPU, &*MEMORY] {
            node.allocatable.set(resource, entry.pods.requested.of(resource));
        }
        ledger.apply(Object::Node(Arc::new(node)));
    }
    // Fair shares would be claims too.
    let settings = Arc::new(Settings { sharing: Sharing::Independent, ..Settings::default() });
    let earlier = Decisions::at_once(ledger.snapshot(None), &settings);
    let start_of_pass = |ledger: &Ledger, expected: usize| {
        median((0..PASSES).map(|_| {
            let started = Instant::now();
            let decisions = decide(
                ledger.snapshot(None),
                &earlier.plans.settings,
                &ClaimHistory::default(),
                Some(&earlier),
            );
            let took = milliseconds(started.elapsed());
            let served = decisions.claims().filter(|claim| claim.state == ClaimState::Served);
            assert_eq!(served.count(), expected);
            assert!(decisions.claims().flat_map(Claim::victims).count() >= expected);
            took
        }))
    };
    for pod in world.claims(CLAIMS) {
        let untried = pod.with(json!({"status": {"conditions": null}}));
        ledger.apply(decode(Kind::Pod, &untried.to_string()));
    }
    let without_claims = start_of_pass(&ledger, 0);
    for pod in world.claims(CLAIMS) {
        ledger.apply(decode(Kind::Pod, &pod.to_string()));
    }
    start_of_pass(&ledger, CLAIMS) - without_claims
}

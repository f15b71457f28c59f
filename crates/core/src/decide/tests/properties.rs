//! What holds for any cluster.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{affinity::rule, quota::quota};
use crate::{
    ledger::{Kind, Ledger},
    testing::{Edit, HOSTNAME, Scene, environment, function, node, pod, record, replica},
};

const NODES: [&str; 4] = ["a", "b", "c", "d"];

fn cpu(tenths: std::ops::Range<u32>) -> impl Strategy<Value = String> {
    tenths.prop_map(|tenths| format!("{tenths}00m"))
}

fn any_node(name: &'static str) -> impl Strategy<Value = Value> {
    (cpu(5..60), 1..8_u32, prop::option::of("[xy]"), 0..8).prop_map(
        move |(cpu, pods, zone, odd)| {
            node(name, &cpu)
                .with(json!({"metadata": {"labels": {"zone": zone}}}))
                .spec(json!({"unschedulable": odd == 0 && name != "a"}))
                .status(json!({"allocatable": {"pods": pods}}))
        },
    )
}

fn bound_pod() -> impl Strategy<Value = Value> {
    ("p[0-9]", cpu(0..25), prop::sample::select(&NODES[..]))
        .prop_map(|(name, cpu, node)| pod(&name, &cpu).on(node))
}

/// Rules of the replicas toward each other.
fn podspec() -> impl Strategy<Value = Value> {
    let selector = json!({"matchLabels": {"functionName": "hello"}});
    let term = |key| [json!({"labelSelector": selector, "topologyKey": key})];
    prop::sample::select(vec![
        json!({}),
        json!({"nodeSelector": {"zone": "x"}}),
        json!({"containers": [{"name": "python", "ports": [{"hostPort": 80}]}]}),
        rule("podAntiAffinity", &term(HOSTNAME)),
        rule("podAntiAffinity", &term("zone")),
        rule("podAffinity", &term("zone")),
    ])
}

fn scenes() -> impl Strategy<Value = Scene> {
    let pods = prop::collection::vec(bound_pod(), 0..6);
    (NODES.map(any_node), pods, podspec(), 1..30_u32).prop_map(|(nodes, pods, podspec, hard)| {
        let quota = quota("pods", &hard.to_string(), "0");
        Scene::of(nodes).and(pods).and([environment().podspec(podspec), quota])
    })
}

fn events() -> impl Strategy<Value = (Value, bool)> {
    let state = prop::sample::select(vec![
        json!({}),
        json!({"spec": {"nodeName": null}}),
        json!({"status": {"phase": "Failed"}}),
        json!({"metadata": {"labels": {"functionUid": "hello"}}}),
        json!({"spec": {"overhead": {"cpu": "1e30", "a.test/gpu": "1"}}}),
    ]);
    let object = prop_oneof![
        4 => (bound_pod(), state).prop_map(|(pod, state)| pod.with(state)),
        2 => prop::sample::select(&NODES[..]).prop_flat_map(any_node),
        1 => ("f[01]", "[12]").prop_map(|(name, value)| function(&name).annotated("weight", &value)),
        1 => "[12]".prop_map(|hard| quota("pods", &hard, "0")),
    ];
    (object, prop::bool::weighted(0.3))
}

/// The counts at which replicas can end that share neither the first nor the second of a pair.
fn reachable(free: &[(u8, u8)]) -> BTreeSet<u32> {
    let after = |taken: &(u8, u8)| {
        let mut rest = free.to_vec();
        rest.retain(|other| other.0 != taken.0 && other.1 != taken.1);
        reachable(&rest).into_iter().map(|count| count + 1)
    };
    if free.is_empty() { [0].into() } else { free.iter().flat_map(after).collect() }
}

fn absurd() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&["1e30", "9223372036854775807", "8Ei", "9e18", "1n", "1"][..])
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(128))]

    #[test]
    fn scheduling_its_own_replicas_never_changes_the_capacity(
        mut scene in scenes(),
        picks in any::<[prop::sample::Index; 6]>(),
    ) {
        let (capacity, mut running) = (scene.capacity(), [0; NODES.len()]);
        for (index, pick) in picks.iter().enumerate() {
            let fits = scene.fits();
            let open: Vec<_> = (0..NODES.len()).filter(|n| fits[*n].count > running[*n]).collect();
            if open.is_empty() {
                break;
            }
            let node = *pick.get(&open);
            running[node] += 1;
            scene = scene.and([replica("hello", &format!("own-{index}")).on(NODES[node])]);
            prop_assert_eq!(scene.capacity(), capacity);
        }
    }

    #[test]
    fn a_foreign_pod_never_raises_the_capacity(
        scene in scenes(),
        pod in bound_pod(),
        waits in any::<bool>(),
    ) {
        // With affinity, a Pod that fills the smallest domain sends replicas to a larger one.
        let plan = scene.decisions().plans.all[0].clone();
        prop_assume!(plan.replica.as_ref().unwrap().info.placement.affinity.is_empty());
        let pod = pod.with(json!({"metadata": {"name": "new"}}));
        let pod = if waits { pod.on("") } else { pod };
        prop_assert!(scene.and([pod]).capacity() <= scene.capacity());
    }

    #[test]
    fn crossing_keys_give_the_lowest_of_all_orders_or_less_when_they_are_too_many(
        places in prop::collection::vec((0..4_u8, 0..5_u8), 1..26),
    ) {
        let nodes = places.iter().enumerate().map(|(index, (zone, rack))| {
            let node = node(&index.to_string(), "2").labelled("zone", &zone.to_string());
            node.labelled("rack", &rack.to_string())
        });
        let terms = ["zone", "rack"].map(|key| json!({"labelSelector": {}, "topologyKey": key}));
        let apart = environment().podspec(rule("podAntiAffinity", &terms));
        let sizing = Scene::of(nodes).and([apart]).sizing();
        let counts = reachable(&places);
        if places.len() <= 20 {
            prop_assert_eq!(Some(&sizing.capacity), counts.first());
            prop_assert_eq!(sizing.accuracy.is_order_dependent(), counts.len() > 1);
        } else {
            prop_assert!((1..=*counts.first().unwrap()).contains(&sizing.capacity));
        }
    }

    #[test]
    fn a_ledger_built_event_by_event_equals_one_built_from_a_list(
        events in prop::collection::vec(events(), 0..40),
    ) {
        let mut watched = Ledger::default();
let mut stored = BTreeMap::new();
        let mut relisted = Ledger::default();
        for (object, deleted) in &events {
            let (kind, record) = record(object);
            let key = record.key();
let before = watched.clone();
            relisted.apply(record.clone());
            let changed = if *deleted {
                stored.remove(&(kind, key.clone()));
                watched.remove(kind, key)
            } else {
                stored.insert((kind, key), record.clone());
                watched.apply(record)
            };
            prop_assert_eq!(changed, watched != before);
        }
        for kind in Kind::ALL {
            let listed = stored.iter().filter(|((of, _), _)| of == kind);
            relisted.replace(*kind, listed.map(|(_, record)| record.clone()).collect());
        }
        prop_assert_eq!(&watched, &stored.into_values().collect::<Ledger>());
        prop_assert_eq!(&watched, &relisted);
    }

    #[test]
    fn absurd_quantities_neither_panic_nor_wrap(
        [room, request, hard] in [absurd(), absurd(), absurd()],
        hogs in 0..4_usize,
    ) {
        let both = |size| json!({"cpu": size, "memory": size});
        let huge = |name| node(name, room).status(json!({"allocatable": {"memory": room, "pods": room}}));
        let scene = Scene::of(NODES.map(huge)).and([
            environment().spec(json!({"resources": {"requests": both(request)}})),
            function("hello").annotated("max-scale", "2147483647").annotated("burst", "2147483647"),
            quota("memory", hard, "0"),
        ]);
        let sizing = scene.sizing();
        prop_assert!(sizing.capacity <= sizing.ceiling.replicas && i32::try_from(sizing.ceiling.replicas).is_ok());

        let hog = |index| pod(&format!("hog-{index}"), "1e30").on("a");
        let fits = scene.and((0..=hogs).map(hog)).fits();
        prop_assert_eq!((fits[0].count, fits[1]), (0, scene.fits()[1]));
    }
}

#[test]
fn a_capacity_past_32_bits_saturates() {
    let room = json!({"allocatable": {"memory": "1e30", "pods": "1e30"}});
    let scene = Scene::of(NODES.map(|name| node(name, "1e30").status(room.clone())));
    assert_eq!(scene.capacity(), i32::MAX.cast_unsigned());
}

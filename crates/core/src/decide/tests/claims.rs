//! Who ends for a claim, and what else may lower a ceiling. Replicas request 1 CPU.

use serde_json::{Value, json};

use super::{affinity::rule, quota::quota};
use crate::{
    ledger::Kind,
    model::Key,
    plan::Sharing,
    reclaim::{Claim, ClaimId, ClaimState, MAX_CLAIMS},
    testing::{
        Edit, HOSTNAME, Scene, deployment, function, global, node, object, pod, replica, replicas,
        tiered, tiered_replicas,
    },
};

/// An Unschedulable Pod that never preempts.
pub fn patient(name: &str, cpu: &str) -> Value {
    pod(name, cpu).spec(json!({"preemptionPolicy": "Never"})).unschedulable()
}

pub fn refused_by_quota(deployment: Value) -> Value {
    let message = "pods is forbidden: exceeded quota: team";
    let failure = json!({"type": "ReplicaFailure", "status": "True", "message": message});
    deployment.status(json!({"conditions": [failure]}))
}

pub fn service(replicas: u32, cpu: &str) -> Value {
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod("", cpu)["spec"]});
    object("Deployment", "web")
        .spec(json!({"replicas": replicas, "selector": {"matchLabels": labels}}))
        .spec(json!({"template": template}))
}

fn created(pod: Value, day: u32) -> Value {
    pod.with(json!({"metadata": {"creationTimestamp": format!("2026-01-{day:02}T00:00:00Z")}}))
}

fn victims(scene: &Scene) -> Vec<String> {
    let decisions = scene.decisions();
    let victims = decisions.claims().flat_map(Claim::victims);
    let mut names: Vec<_> = victims.map(|victim| victim.key.name.to_string()).collect();
    names.sort();
    names
}

fn states(scene: &Scene) -> Vec<ClaimState> {
    scene.decisions().claims().map(|claim| claim.state).collect()
}

fn ceilings<const N: usize>(scene: &Scene, functions: [&str; N]) -> [u32; N] {
    functions.map(|function| scene.sizing_of(function).ceiling.replicas)
}

fn full() -> Scene {
    Scene::of([node("a", "4")]).and(replicas("hello", "a", 4))
}

#[test]
fn functions_share_the_victims_of_one_claim() {
    let mut scene = Scene::of([node("a", "12"), function("b"), function("c")]);
    for name in ["hello", "b", "c"] {
        scene = scene.and(replicas(name, "a", 4));
    }
    assert_eq!(ceilings(&scene.and([patient("web", "3")]), ["hello", "b", "c"]), [3, 3, 3]);
}

#[test]
fn one_large_victim_beats_several_small_ones() {
    let large = |name| {
        let mut pod = replica("large", name).on("a");
        pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "2990m".into();
        pod
    };
    let scene = Scene::of([node("a", "14"), function("large"), large("one"), large("two")]);
    let scene = scene.and(replicas("hello", "a", 8)).and([patient("web", "3")]);
    assert_eq!(victims(&scene), ["two"]);
    assert_eq!(scene.sizing().ceiling.replicas, 8);
}

#[test]
fn ties_go_to_the_largest_share_and_then_the_newest_replica() {
    let scene =
        Scene::of([node("a", "2"), node("b", "2"), node("c", "1"), function("small")]).and([
            created(replica("small", "small-old").on("a"), 1),
            created(replica("small", "small-new").on("a"), 9),
            created(replica("hello", "old").on("b"), 2),
            created(replica("hello", "middle").on("b"), 3),
            created(replica("hello", "new").on("c"), 4),
            patient("web", "1"),
        ]);
    assert_eq!(victims(&scene), ["new"]);
    assert_eq!(victims(&scene.and([function("hello").annotated("weight", "2")])), ["small-new"]);
}

#[test]
fn victims_are_on_the_node_that_the_pod_needs_even_if_the_function_has_room_elsewhere() {
    let scene = Scene::of([node("large", "6"), node("small", "2")]);
    let scene = scene.and(replicas("hello", "large", 2)).and(replicas("hello", "small", 2));
    let pinned = patient("web", "1500m").spec(json!({"nodeSelector": {HOSTNAME: "small"}}));
    let scene = scene.and([pinned]);
    assert_eq!(victims(&scene), ["hello-small-0", "hello-small-1"]);
    let sizing = scene.sizing();
    assert_eq!(
        (sizing.capacity, sizing.ceiling.replicas, &*sizing.ceiling.limited_by.to_string()),
        (6, 2, "claim")
    );
    assert_eq!(sizing.cuts[0].claim, ClaimId::Pod(Key::new("default", "web")));
}

#[test]
fn a_nominated_pod_is_not_charged_beside_its_victims() {
    let leaving = replicas("b", "a", 4).into_iter().map(Edit::terminating);
    let nominee = pod("web", "4").unschedulable().status(json!({"nominatedNodeName": "a"}));
    let scene = Scene::of([node("a", "8"), function("b"), nominee]);
    let scene = scene.and(replicas("hello", "a", 4)).and(leaving);
    assert_eq!((scene.capacity(), ceilings(&scene, ["hello", "b"])), (4, [4, 1]));
}

#[test]
fn replicas_that_bar_a_pod_from_a_zone_end_only_if_all_of_them_can() {
    let term =
        json!({"labelSelector": {"matchLabels": {"functionName": "hello"}}, "topologyKey": "zone"});
    let apart = patient("web", "1m").spec(rule("podAntiAffinity", &[term]));
    let in_zone = |name, zone| node(name, "4").labelled("zone", zone);
    let scene = Scene::of([in_zone("a", "1"), in_zone("b", "1"), apart]);
    let scene = scene.and(replicas("hello", "a", 1)).and(replicas("hello", "b", 1));
    assert_eq!(
        (states(&scene), scene.sizing().ceiling.replicas),
        (vec![ClaimState::Unservable], 8)
    );
    let scene = scene.and([in_zone("c", "2")]).and(replicas("hello", "c", 3));
    assert_eq!(victims(&scene), ["hello-a-0", "hello-b-0"]);
}

#[test]
fn the_replica_that_has_a_host_port_ends_for_it() {
    let with_port = |mut pod: Value| {
        pod["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
        pod
    };
    let holder = created(with_port(replica("hello", "holder").on("a")), 1);
    let scene = Scene::of([node("a", "4"), holder, created(replica("hello", "newer").on("a"), 2)]);
    assert_eq!(victims(&scene.and([with_port(patient("web", "1"))])), ["holder"]);
}

#[test]
fn a_base_replica_is_never_a_victim_and_min_scale_stays() {
    let scene = Scene::of([node("a", "1"), node("b", "2")]).with_tiers();
    let surplus = ["one", "two"].map(|name| tiered("hello", name, "surplus").on("b"));
    let scene = scene.and(tiered_replicas("hello", "a", 1)).and(surplus);
    let pinned = patient("web", "1").priority(9).spec(json!({"nodeSelector": {HOSTNAME: "a"}}));
    assert_eq!(states(&scene.and([pinned])), [ClaimState::Unservable]);

    let eager = full().and([function("hello").strategy(json!({"MinScale": 3}))]);
    assert_eq!(eager.and([patient("web", "1")]).sizing().ceiling.replicas, 3);
    assert_eq!(eager.and([patient("web", "2")]).sizing().ceiling.replicas, 4);
}

#[test]
fn a_pod_that_can_preempt_surplus_replicas_is_left_to_the_scheduler() {
    let scene = Scene::of([node("a", "4")]).with_tiers().and(tiered_replicas("hello", "a", 4));
    let preemptor = scene.and([pod("web", "2").unschedulable()]);
    assert_eq!(
        (states(&preemptor), preemptor.sizing().ceiling.replicas),
        (vec![ClaimState::Preempting], 4)
    );
    assert_eq!(scene.and([patient("web", "2")]).sizing().ceiling.replicas, 2);
}

#[test]
fn replicas_without_a_tier_yield_whatever_their_priority_and_the_pods() {
    let in_class = |class: &str, priority: i32| {
        let pods = replicas("hello", "a", 4).into_iter();
        let pods = pods.map(|pod| pod.priority(priority).spec(json!({"priorityClassName": class})));
        let default =
            global("PriorityClass", "usual").with(json!({"value": 50, "globalDefault": true}));
        Scene::of([node("a", "4"), default]).and(pods)
    };
    for (class, priority, claimant, ceiling) in [
        ("", 0, 0, 3),
        ("", 0, -10, 3),
        ("", 0, -100, 3),
        ("usual", 50, 0, 3),
        ("chosen", 1000, 0, 3),
        ("chosen", 0, 1, 3),
        ("autofission-runtime", -10, -10, 3),
    ] {
        let scene = in_class(class, priority).and([patient("web", "1").priority(claimant)]);
        assert_eq!(scene.sizing().ceiling.replicas, ceiling, "{class} for a Pod of {claimant}");
    }
    let cold_start = replica("other", "first").unschedulable();
    let scene = in_class("autofission-runtime", -10).and([function("other"), cold_start]);
    assert_eq!(scene.sizing().ceiling.replicas, 3);
}

#[test]
fn only_the_first_min_scale_pods_of_a_managed_function_are_claims() {
    let pending = (0..3).map(|index| tiered("other", &format!("p{index}"), "").unschedulable());
    let scene = full().and([function("other")]).and(pending);
    assert_eq!(scene.sizing().ceiling.replicas, 3);
    assert_eq!(
        scene.and([function("other").strategy(json!({"MinScale": 2}))]).sizing().ceiling.replicas,
        2
    );
}

#[test]
fn the_higher_priority_and_then_the_older_claim_is_served_first() {
    let scene = full().and([created(patient("new", "2"), 2), created(patient("old", "3"), 1)]);
    assert_eq!(scene.sizing().ceiling.replicas, 1);
    assert_eq!(
        scene.and([created(patient("new", "2"), 2).priority(1)]).sizing().ceiling.replicas,
        2
    );
}

#[test]
fn replicas_that_are_ending_anyway_spare_a_victim() {
    let leaving = replica("hello", "hello-a-0").on("a").terminating();
    let scene = full().and([leaving, node("b", "900m"), patient("web", "1")]);
    assert_eq!((victims(&scene).len(), scene.sizing().ceiling.replicas), (0, 3));
}

#[test]
fn replicas_that_could_not_come_back_stay() {
    let minimum = json!({"limits": [{"type": "Container", "min": {"cpu": "5"}}]});
    for change in [
        quota("limits.memory", "100Gi", "0"),
        quota("pods", "2", "4"),
        object("LimitRange", "range").spec(minimum),
    ] {
        let sizing = full().and([change.clone()]).sizing();
        assert!(sizing.capacity < 4, "{change}");
        assert_eq!((sizing.ceiling.replicas, sizing.cuts.len()), (4, 0), "{change}");
    }
}

#[test]
fn functions_share_what_an_overcommitted_node_lacks() {
    let scene = Scene::of([node("a", "8"), function("b"), pod("daemon", "2").on("a")]);
    let scene = scene.and(replicas("hello", "a", 4)).and(replicas("b", "a", 4));
    assert_eq!(ceilings(&scene, ["hello", "b"]), [3, 3]);
    assert_eq!(scene.sizing().cuts[0].claim, ClaimId::Node("a".into()));
}

#[test]
fn the_max_scale_annotation_cuts_below_what_runs() {
    let sizing = full().and([function("hello").annotated("max-scale", "3")]).sizing();
    assert_eq!((sizing.due.replicas, &sizing.cuts[0].claim), (3, &ClaimId::Policy));
}

#[test]
fn a_rollout_without_room_to_surge_has_a_ceiling_of_one_less_until_it_ends() {
    let rolling =
        |desired| deployment("hello", desired).status(json!({"replicas": 5, "updatedReplicas": 1}));
    let stored = |value| function("hello").strategy(json!({"MaxScale": value}));
    let surge = replica("hello", "surge").unschedulable();
    let sizing = full().and([stored(4), rolling(4), surge]).sizing();
    assert_eq!((sizing.ceiling.replicas, &*sizing.ceiling.limited_by.to_string()), (3, "rollout"));
    assert_eq!(full().and([stored(3), rolling(3)]).sizing().ceiling.replicas, 3);
    assert_eq!(full().and([stored(3), deployment("hello", 3)]).sizing().ceiling.replicas, 4);
    assert_eq!(full().and([node("b", "4"), stored(8), rolling(4)]).sizing().ceiling.replicas, 8);
}

fn full_quota() -> Scene {
    Scene::of([node("a", "20"), quota("requests.cpu", "6", "6")]).and(replicas("hello", "a", 6))
}

#[test]
fn a_quota_yields_to_a_service_as_far_as_it_can() {
    assert_eq!(full_quota().and([refused_by_quota(service(2, "1"))]).sizing().ceiling.replicas, 4);
    assert_eq!(full_quota().and([refused_by_quota(service(9, "2"))]).sizing().ceiling.replicas, 2);
    assert_eq!(full_quota().and([refused_by_quota(service(1, "6"))]).sizing().ceiling.replicas, 6);
    assert_eq!(full_quota().and([service(2, "1")]).sizing().ceiling.replicas, 6);
}

#[test]
fn a_quota_yields_a_functions_base_replicas_and_no_more() {
    let cold = full_quota().and([function("cold"), refused_by_quota(deployment("cold", 5))]);
    assert_eq!(ceilings(&cold, ["hello", "cold"]), [5, 1]);
    assert!(cold.decisions().claims().all(|claim| claim.first_replica));
}

#[test]
fn no_replica_ends_for_a_quota_if_no_node_would_take_the_pod() {
    let selector = json!({"template": {"spec": {"nodeSelector": {"gpu": "yes"}}}});
    let scene = full_quota().and([refused_by_quota(service(1, "1").spec(selector))]);
    assert_eq!(
        (states(&scene), scene.sizing().ceiling.replicas),
        (vec![ClaimState::Unservable], 6)
    );
}

/// Without borrowing the Pod would exist, and could preempt the other or be given a new node.
#[test]
fn a_quota_yields_to_a_pod_whose_only_node_other_pods_fill() {
    let other = pod("other", "4")
        .with(json!({"metadata": {"namespace": "other"}}))
        .spec(json!({"nodeName": "b"}));
    let selector = json!({"template": {"spec": {"nodeSelector": {HOSTNAME: "b"}}}});
    let web = refused_by_quota(service(1, "2").spec(selector));
    let scene = full_quota().and([node("b", "4"), other, web]);
    assert_eq!((states(&scene), scene.sizing().ceiling.replicas), (vec![ClaimState::Served], 4));
    assert_eq!(scene.and([node("b", "1")]).sizing().ceiling.replicas, 6);
}

#[test]
fn one_victim_serves_both_a_full_node_and_a_full_quota() {
    let scene = full_quota().and([node("a", "6"), refused_by_quota(service(1, "1"))]);
    assert_eq!(victims(&scene).len(), 1);
}

#[test]
fn the_room_that_a_quota_has_freed_is_kept_for_its_claim() {
    let scene = Scene::of([node("a", "20"), quota("requests.cpu", "6", "4")]);
    let scene = scene.and(replicas("hello", "a", 4)).and([refused_by_quota(service(2, "1"))]);
    assert_eq!((victims(&scene).len(), scene.sizing().ceiling.replicas), (0, 4));
}

#[test]
fn a_replica_that_a_quota_has_charged_before_it_exists_lowers_no_ceiling() {
    let scene = Scene::of([node("a", "20"), quota("requests.cpu", "6", "6")]);
    let scene = scene.and(replicas("hello", "a", 5)).and([deployment("hello", 6)]);
    assert_eq!(scene.sizing().ceiling.replicas, 6);

    // The status still counts the replica that it replaces.
    let refused = scene.and([refused_by_quota(deployment("hello", 6))]);
    assert_eq!(refused.sizing().ceiling.replicas, 6);
}

#[test]
fn a_function_above_its_share_is_cut_only_as_far_as_another_can_use() {
    let busy = |name, count| {
        [function(name).strategy(json!({"MaxScale": count})), deployment(name, count)]
    };
    let mut scene =
        Scene::of([node("a", "4"), node("b", "4")]).and(busy("hello", 8)).and(busy("b", 1));
    scene = scene.and(replicas("hello", "a", 4)).and(replicas("hello", "b", 4));
    scene.settings.sharing = Sharing::Fair;
    assert_eq!(ceilings(&scene, ["hello", "b"]), [4, 4]);
    assert_eq!(victims(&scene), ["hello-a-2", "hello-a-3", "hello-b-2", "hello-b-3"]);

    let base = ["a", "b"].map(|node| replicas("hello", node, 3)).concat();
    let scene =
        scene.and(base.into_iter().map(|pod| pod.labelled(crate::model::TIER_LABEL, "base")));
    assert_eq!(ceilings(&scene, ["hello", "b"]), [6, 2]);
}

#[test]
fn claims_beyond_the_bound_wait_for_the_next_pass() {
    let pods = (0..MAX_CLAIMS + 5).map(|index| patient(&format!("p{index}"), "1m"));
    let roomy = node("a", "4").status(json!({"allocatable": {"pods": "2000"}}));
    let states = states(&full().and([roomy]).and(pods));
    assert_eq!(states.iter().filter(|state| **state == ClaimState::Deferred).count(), 5);
}

#[test]
fn a_reader_is_told_of_no_object_in_another_namespace() {
    let key = Key::new("payments", "ledger");
    for claim in [
        ClaimId::Pod(key.clone()),
        ClaimId::Quota(Kind::Deployment, key.clone()),
        ClaimId::FairShare(key),
    ] {
        assert!(claim.describe(Some(&"payments".into())).contains("payments/ledger"));
        let text = claim.describe(Some(&"default".into()));
        assert!(!text.contains("payments") && !text.contains("ledger"), "{text}");
    }
}

#[test]
fn a_pending_base_replica_keeps_its_room_in_the_quota() {
    let stuck = replica("stuck", "first").spec(json!({"nodeSelector": {HOSTNAME: "gone"}}));
    let scene = full().and([node("b", "1"), function("stuck"), stuck.unschedulable()]);
    let scene = scene.and([quota("pods", "5", "5"), refused_by_quota(service(1, "1"))]);
    assert_eq!(victims(&scene).len(), 1);
}

#[test]
fn no_replica_ends_to_keep_room_in_a_quota_for_a_pod_that_fits_no_node() {
    let mut huge = refused_by_quota(service(1, "9")).with(json!({"metadata": {"name": "huge"}}));
    huge["spec"]["selector"]["matchLabels"]["app"] = "huge".into();
    let scene = full().and([node("b", "1"), quota("pods", "5", "4")]);
    assert_eq!(victims(&scene.and([huge, refused_by_quota(service(1, "1"))])), [""; 0]);
}

#[test]
fn a_replica_that_has_preempted_a_pod_is_not_dropped() {
    let nominated =
        replica("hello", "new").unschedulable().status(json!({"nominatedNodeName": "a"}));
    let scene = Scene::of([
        node("a", "2"),
        function("hello").strategy(json!({"MaxScale": 2})),
        replica("hello", "old").on("a"),
        pod("batch", "1").priority(-20).on("a").terminating(),
        nominated,
    ]);
    assert_eq!((scene.capacity(), scene.sizing().ceiling.replicas), (1, 2));
}

#[test]
fn victims_from_two_namespaces_free_the_node_and_the_quota_together() {
    let elsewhere = |object: Value| object.in_namespace("other");
    let foreign = replicas("foreign", "a", 5).into_iter().map(elsewhere);
    let scene = Scene::of([node("a", "6"), node("b", "1"), elsewhere(function("foreign"))]);
    let scene = scene.and(foreign).and(replicas("hello", "a", 1)).and(replicas("hello", "b", 1));
    let scene = scene.and([quota("pods", "2", "2"), refused_by_quota(service(1, "2"))]);
    assert_eq!(victims(&scene), ["foreign-a-4", "hello-a-0"]);
}

/// `hello` fills the node. `owed` has these replicas beside it, on a node of their size.
fn owed_a_share(running: usize, owed: Value) -> Scene {
    let hello = function("hello").strategy(json!({"MaxScale": 6}));
    let mut scene = Scene::of([node("a", "6"), node("b", &running.to_string()), hello, owed]);
    scene.settings.sharing = Sharing::Fair;
    let scene = scene.and([function("owed"), deployment("hello", 6)]);
    scene.and(replicas("hello", "a", 6)).and(replicas("owed", "b", running))
}

#[test]
fn a_function_that_scales_down_by_itself_keeps_its_share() {
    for demand in 0..4 {
        for ended in 0..=4 - demand {
            let stored = |name| function(name).strategy(json!({"MaxScale": 4}));
            let mut scene = Scene::of([node("a", "8"), stored("hello"), stored("busy")]);
            scene.settings.sharing = Sharing::Fair;
            let ending = replicas("hello", "a", ended).into_iter().map(Edit::terminating);
            let scene = scene.and(replicas("hello", "a", 4)).and(ending);
            let scene = scene.and(replicas("busy", "a", 4)).and([deployment("busy", 4)]);
            let scene = scene.and([deployment("hello", demand.try_into().unwrap())]);
            let outcome = (scene.sizing().ceiling.replicas, victims(&scene).len());
            assert_eq!(outcome, (4, 0), "it wants {demand}, and {ended} are terminating");
            assert!(scene.sizing_of("busy").ceiling.replicas > 4);
        }
    }
}

#[test]
fn a_function_below_its_share_is_not_held_for_the_share_of_another() {
    let busy = |name| [function(name).strategy(json!({"MaxScale": 4})), deployment(name, 4)];
    let mut scene =
        Scene::of([node("a", "12")]).and(["hello", "other", "third"].map(busy).concat());
    scene.settings.sharing = Sharing::Fair;
    let ending = replicas("hello", "a", 5).into_iter().map(Edit::terminating);
    let scene = scene.and(replicas("hello", "a", 6)).and(ending).and(replicas("other", "a", 1));
    let scene = scene.and(replicas("third", "a", 5));
    assert_eq!(ceilings(&scene, ["hello", "other", "third"]), [4, 4, 4]);
    assert_eq!(states(&scene), [ClaimState::Served], "that of other");
}

#[test]
fn a_first_replica_that_a_quota_refuses_is_served_once() {
    let scene = owed_a_share(0, refused_by_quota(deployment("owed", 1)));
    assert_eq!(victims(&scene.and([quota("pods", "6", "6")])).len(), 1);
}

#[test]
fn a_function_claims_its_share_only_after_its_rollout() {
    assert_eq!(victims(&owed_a_share(2, deployment("owed", 2))).len(), 2);
    let rolling = deployment("owed", 2).status(json!({"replicas": 3, "updatedReplicas": 1}));
    let scene = owed_a_share(2, rolling).and([replica("owed", "new").unschedulable()]);
    assert_eq!((victims(&scene).len(), scene.sizing_of("owed").ceiling.replicas), (0, 1));
}

#[test]
fn the_victim_for_a_node_is_one_that_a_later_pod_needs_for_the_quota() {
    let elsewhere = |object: Value| object.in_namespace("other");
    let foreign = replicas("foreign", "a", 4).into_iter().map(elsewhere);
    let scene = Scene::of([node("a", "6"), elsewhere(function("foreign"))]).and(foreign);
    let scene = scene.and(replicas("hello", "a", 2));
    let scene = scene.and([quota("pods", "3", "2"), refused_by_quota(service(2, "500m"))]);
    assert_eq!(victims(&scene), ["hello-a-1"]);
}

#[test]
fn a_victim_on_the_node_counts_toward_a_quota_that_needs_more_from_elsewhere() {
    let elsewhere = |object: Value| object.in_namespace("other");
    let foreign = replicas("foreign", "a", 5).into_iter().map(elsewhere);
    let scene = Scene::of([node("a", "6"), node("b", "1"), node("c", "1")]);
    let scene = scene.and([elsewhere(function("foreign"))]).and(foreign);
    let scene = scene.and(["a", "b", "c"].into_iter().flat_map(|node| replicas("hello", node, 1)));
    let scene = scene.and([quota("cpu", "3", "3"), refused_by_quota(service(1, "2"))]);
    assert_eq!(victims(&scene).len(), 3);
}

#[test]
fn a_fair_share_does_not_count_on_the_quota_that_a_service_was_given() {
    let scene = owed_a_share(1, deployment("owed", 1)).and([node("c", "100m")]);
    let scene = scene.and([quota("pods", "7", "7"), refused_by_quota(service(1, "100m"))]);
    let share = scene.sizing_of("owed").share.unwrap().count;
    assert_eq!((share, victims(&scene).len()), (3, 3));
}

#[test]
fn a_rollout_in_an_overdrawn_quota_takes_the_surplus_of_others() {
    let rolling = deployment("hello", 2).status(json!({"replicas": 2, "updatedReplicas": 0}));
    let scene = Scene::of([node("a", "8"), function("other"), refused_by_quota(rolling)]);
    let scene = scene.and(replicas("hello", "a", 2)).and(replicas("other", "a", 4));
    assert_eq!(victims(&scene.and([quota("pods", "5", "6")])).len(), 2);
}

#[test]
fn nothing_is_cut_while_the_scheduler_is_still_deleting_its_victims() {
    let preempted =
        json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"});
    let first =
        replica("b", "b-a-0").on("a").terminating().status(json!({"conditions": [preempted]}));
    let nominee = pod("web", "4").unschedulable().status(json!({"nominatedNodeName": "a"}));
    let scene = Scene::of([node("a", "8"), function("b"), nominee]);
    let scene = scene.and(replicas("hello", "a", 4)).and(replicas("b", "a", 4)).and([first]);
    assert_eq!(ceilings(&scene, ["hello", "b"]), [4, 3]);
}

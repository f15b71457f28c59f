//! Two Functions under `--sharing=fair`.

use serde_json::{Value, json};

use super::rig::{EAGER, Rig, Standing, full, nodes, sized, small};
use test_support::{Object, node};

fn fair(nodes: &[Value]) -> Rig {
    Rig::start(nodes, &[&EAGER[..], &["--sharing=fair"]].concat())
}

/// `first` takes all that it can, and then `second` becomes busy.
fn contest(nodes: &[Value], first: &Value, second: &Value, alone: i64) -> Rig {
    let rig = fair(nodes);
    rig.deploy(first);
    rig.set_busy(first.name(), true);
    rig.reaches(&[(first.name(), full(alone))]);
    rig.deploy(second);
    rig.set_busy(second.name(), true);
    rig
}

#[track_caller]
fn assert_reversals_at_most(rig: &Rig, names: [&str; 2], most: usize) {
    for name in names {
        assert!(rig.reversals(name) <= most, "the ceiling of {name} wavered");
    }
}

#[test]
fn equals_settle_at_one_to_one_and_an_idle_one_gives_it_all_back() {
    let rig = contest(&nodes(&["a", "b"]), &small("early"), &small("late"), 16);
    rig.settles(&[("early", full(8)), ("late", full(8))]);
    assert_reversals_at_most(&rig, ["early", "late"], 0);
    assert_eq!(rig.function("early").annotation("limited-by"), "fair-share");

    rig.set_busy("late", false);
    rig.settles(&[("early", full(16)), ("late", Standing { ceiling: 8, running: 0, pending: 0 })]);
    assert_reversals_at_most(&rig, ["early", "late"], 0);
}

#[test]
fn weights_settle_at_three_to_one() {
    let heavy = small("heavy").annotated("weight", "3");
    let rig = contest(&nodes(&["a", "b"]), &small("light"), &heavy, 16);
    rig.settles(&[("light", full(4)), ("heavy", full(12))]);
    assert_reversals_at_most(&rig, ["light", "heavy"], 0);
}

/// With the fetcher they take 1500m and 512Mi, and 500m and 1536Mi.
fn opposites() -> [Value; 2] {
    [sized("cpu", "1490m", "496Mi"), sized("memory", "490m", "1520Mi")]
}

#[test]
fn a_cpu_heavy_and_a_memory_heavy_function_each_get_three_quarters_of_their_resource() {
    let [cpu, memory] = opposites();
    let rig = contest(&[node("a", "16", "16Gi")], &cpu, &memory, 10);
    rig.settles(&[("cpu", full(8)), ("memory", full(8))]);
    assert_reversals_at_most(&rig, ["cpu", "memory"], 0);
}

#[test]
fn functions_in_disjoint_pools_take_nothing_from_each_other() {
    let rig = fair(&[node("a", "4", "8Gi"), node("b", "2", "8Gi")]);
    rig.deploy_on(&small("left"), &json!({"kubernetes.io/hostname": "a"}));
    rig.set_busy("left", true);
    rig.reaches(&[("left", full(8))]);
    let before = rig.pod_names("left");

    rig.deploy_on(
        &small("right").annotated("weight", "9"),
        &json!({"kubernetes.io/hostname": "b"}),
    );
    rig.set_busy("right", true);
    rig.settles(&[("left", full(8)), ("right", full(4))]);
    assert_eq!(rig.pod_names("left"), before);
    assert_eq!(rig.function("left").annotation("limited-by"), "cpu");
}

/// Until its HPA follows a raise, a Function does not look busy. So the other may overshoot, once.
#[test]
fn a_node_that_joins_is_shared() {
    let rig = contest(&nodes(&["a", "b"]), &small("early"), &small("late"), 16);
    rig.reaches(&[("early", full(8)), ("late", full(8))]);
    assert_reversals_at_most(&rig, ["early", "late"], 0);

    rig.api.load(&nodes(&["c"]));
    rig.settles(&[("early", full(12)), ("late", full(12))]);
    assert_reversals_at_most(&rig, ["early", "late"], 1);
}

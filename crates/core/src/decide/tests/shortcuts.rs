//! The quick ways to a verdict give that of the long way.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::affinity::rule;
use crate::{
    decide::{Decisions, Verdict},
    plan::Sharing,
    scheduling::NodeFit,
    testing::{Edit, HOSTNAME, Scene, environment, function, node, pod, record, replica},
};

fn term(key: &str, function: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": {"matchLabels": {"functionName": function}}})
}

fn any_node() -> impl Strategy<Value = Value> {
    ("[a-e]", "[1-6]", 0..8).prop_map(|(name, cpu, odd)| {
        let node = node(&name, &cpu).labelled("zone", "one");
        match odd {
            0 => node.spec(json!({"unschedulable": true})),
            1 => node.with(json!({"metadata": {"labels": {HOSTNAME: null}}})),
            2 => node.status(json!({"allocatable": {"a.test/gpu": 1}})),
            _ => node,
        }
    })
}

fn any_pod() -> impl Strategy<Value = Value> {
    ("p[0-7]", "[a-e]?", 0..6).prop_map(|(name, node, sort)| {
        let port = json!({"containers": [{"name": "app", "ports": [{"hostPort": 80}]}]});
        let pod = match sort {
            0 => replica("hello", &name),
            1 => replica("other", &name),
            2 => pod(&name, "1").spec(rule("podAntiAffinity", &[term(HOSTNAME, "hello")])),
            3 => pod(&name, "0").spec(port),
            4 => pod(&name, "0").spec(json!({"containers": [{"name": "app"}]})),
            _ => pod(&name, "1500m"),
        };
        pod.on(&node)
    })
}

/// Terms of the replicas' anti-affinity, and whether they have a host port.
fn any_rules() -> impl Strategy<Value = (Vec<Value>, bool)> {
    let terms = vec![term(HOSTNAME, "hello"), term(HOSTNAME, "other")];
    (prop::sample::subsequence(terms, 0..=2), prop::bool::weighted(0.2))
}

fn functions(terms: &[Value], port: bool) -> [Value; 2] {
    let ports =
        json!({"containers": [{"name": "python", "ports": [{"hostPort": u8::from(port) * 80}]}]});
    [environment().podspec(rule("podAntiAffinity", terms).with(ports)), function("other")]
}

fn findings(decisions: &Decisions) -> Vec<(Verdict, Option<Vec<NodeFit>>)> {
    let fits = |plan| decisions.fit_detail(plan).map(|detail| detail.fits);
    decisions.plans.all.iter().map(|plan| (decisions.verdict(plan), fits(plan))).collect()
}

proptest! {
    #[test]
    fn rules_that_stay_on_one_node_need_no_look_at_the_others(
        nodes in prop::collection::vec(any_node(), 1..8),
        pods in prop::collection::vec(any_pod(), 0..8),
        (mut terms, port) in any_rules(),
        sharing in prop::sample::select(&[Sharing::Independent, Sharing::Fair][..]),
    ) {
        let mut scene = Scene::of(nodes).and(pods);
        scene.settings.sharing = sharing;
        // Under fair sharing any term sets a Function apart, so both ways have one.
        terms.push(term(HOSTNAME, "nobody"));
        let quick = findings(&scene.and(functions(&terms, port)).decisions());
        terms.push(term("zone", "nobody"));
        prop_assert_eq!(quick, findings(&scene.and(functions(&terms, port)).decisions()));
    }

    #[test]
    fn a_survey_that_inherits_equals_a_fresh_one(
        nodes in prop::collection::vec(any_node(), 1..8),
        events in prop::collection::vec((prop_oneof![any_node(), any_pod(), any_pod()], 0..4), 0..16),
        (terms, port) in any_rules(),
    ) {
        let mut scene = Scene::of(nodes).and(functions(&terms, port));
        let mut last = scene.decisions();
        for (object, fate) in events {
            let (kind, record) = record(&object);
            if fate == 0 {
                scene.ledger.remove(kind, record.key());
            } else {
                scene.ledger.apply(record);
            }
            let next = scene.decisions_after(&last);
            prop_assert_eq!(findings(&next), findings(&scene.decisions()));
            last = next;
        }
    }
}

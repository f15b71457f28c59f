//! Random placement rules, over the labels and taints that random nodes and Pods have.

use serde_json::{Value, json};

use super::dice::Dice;
use test_support::Object;

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
/// The namespace beside the Function's.
pub const OTHER: &str = "other";

fn requirement(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

pub fn node_selector(dice: &mut Dice) -> Value {
    dice.pick(&[json!({"pool": "a"}), json!({"pool": "a"}), json!({"zone": "z0"})])
}

pub fn node_affinity(dice: &mut Dice) -> Value {
    let expressions = [
        requirement("pool", "In", &["a", "c"]),
        requirement("pool", "NotIn", &["b"]),
        requirement("zone", "NotIn", &["z1"]),
        requirement("rack", "Exists", &[]),
        requirement("gpu", "DoesNotExist", &[]),
        requirement("generation", "Gt", &["2"]),
        requirement("generation", "Lt", &["10"]),
    ];
    let terms = (0..dice.between(1, 2)).map(|_| match dice.between(0, 9) {
        0 => json!({}),
        1 => json!({"matchFields": [requirement("metadata.name", "In", &["n0"])]}),
        2 => json!({"matchFields": [requirement("metadata.name", "NotIn", &["n1"])]}),
        3 | 4 => json!({"matchExpressions": [dice.pick(&expressions), dice.pick(&expressions)]}),
        _ => json!({"matchExpressions": [dice.pick(&expressions)]}),
    });
    json!({REQUIRED: {"nodeSelectorTerms": terms.collect::<Vec<_>>()}})
}

/// The scheduler would use a node that is not Ready if its taint were tolerated, and Autofission
/// by design would not. So the toleration of everything comes only where `all_ready`.
pub fn tolerations(dice: &mut Dice, all_ready: bool) -> Vec<Value> {
    let mut choices = vec![
        json!({"key": "dedicated", "operator": "Exists"}),
        json!({"key": "dedicated", "value": "a"}),
        json!({"key": "dedicated", "operator": "Equal", "value": "b", "effect": "NoSchedule"}),
        json!({"key": "spot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}),
        json!({"operator": "Exists", "effect": "NoExecute"}),
        json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}),
    ];
    choices.extend(all_ready.then(|| json!({"operator": "Exists"})));
    (0..dice.between(1, 3)).map(|_| dice.pick(&choices)).collect()
}

pub fn host_port(dice: &mut Dice) -> Value {
    json!([{
        "name": "host",
        "containerPort": 80,
        "hostPort": dice.pick(&[80, 80, 80, 81]),
        "protocol": dice.pick(&["TCP", "TCP", "TCP", "UDP"]),
        "hostIP": dice.pick(&["", "", "0.0.0.0", "127.0.0.1", "127.0.0.2"]),
    }])
}

/// Required terms that select Pods whose label `app` is one of `apps`.
pub fn pod_terms(dice: &mut Dice, apps: &[&str], keys: &[&str]) -> Value {
    let terms = (0..dice.pick(&[1, 1, 2])).map(|_| {
        let app = dice.pick(apps);
        let selector = match dice.between(0, 3) {
            0 => json!({"matchExpressions": [requirement("app", "In", &[app, dice.pick(apps)])]}),
            _ => json!({"matchLabels": {"app": app}}),
        };
        let scope = match dice.between(0, 11) {
            0..=2 => json!({"namespaceSelector": {}}),
            3 => json!({"namespaceSelector": {"matchLabels": {"team": "b"}}}),
            4 => json!({"namespaces": [OTHER, "plain"]}),
            5 => json!({"matchLabelKeys": [dice.pick(&["tier", "pod-template-hash"])]}),
            6 => json!({"mismatchLabelKeys": ["tier"]}),
            _ => json!({}),
        };
        json!({"labelSelector": selector, "topologyKey": dice.pick(keys)}).with(scope)
    });
    json!({REQUIRED: terms.collect::<Vec<_>>()})
}

pub fn anti_affinity(dice: &mut Dice, apps: &[&str]) -> Value {
    let mut rules = pod_terms(dice, apps, &[HOSTNAME, HOSTNAME, "zone", "rack"]);
    if dice.chance(15) {
        rules[REQUIRED][0]["labelSelector"] = dice.pick(&[
            json!({}),
            json!({"matchExpressions": [requirement("tier", "Exists", &[])]}),
            json!({"matchExpressions": [requirement("app", "NotIn", &["db"])]}),
        ]);
    } else if dice.chance(12) {
        // Tenants that keep apart, as Kubernetes documents it, and the form that it refuses.
        let list = dice.pick(&["mismatchLabelKeys", "mismatchLabelKeys", "matchLabelKeys"]);
        let any_tier = json!({"matchExpressions": [requirement("tier", "Exists", &[])]});
        rules[REQUIRED][0] =
            json!({"labelSelector": any_tier, "topologyKey": HOSTNAME, list: ["tier"]});
    }
    rules
}

//! The index of Pods, against asking about every Pod.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{BoundPod, ClusterIndex, PodIndex};
use crate::{
    ledger::Object,
    model::{Pod, PodInfo, PodTerm, Shared},
    testing::{Edit, HOSTNAME, Scene, global, node, pod, record},
};

const KEYS: usize = 12;

/// Low values are common and high ones rare, so that both kinds of lookup are used.
fn value(rng: &mut fastrand::Rng) -> String {
    let bound = rng.usize(1..30);
    rng.usize(..bound).to_string()
}

fn cluster(rng: &mut fastrand::Rng) -> ClusterIndex {
    let mut objects: Vec<_> = (0..20).map(|number| node(&number.to_string(), "8")).collect();
    objects.push(global("Namespace", "0").labelled("0", "0"));
    for number in 0..600 {
        let mut pod = pod(&number.to_string(), "1m").on(&rng.usize(..20).to_string());
        for key in 0..KEYS {
            if rng.usize(..KEYS) >= key {
                pod = pod.labelled(&key.to_string(), &value(rng));
            }
        }
        objects.push(pod.in_namespace(&rng.usize(..4).to_string()));
    }
    ClusterIndex::new(Scene::of(objects).ledger.snapshot(None))
}

fn bound_pods(cluster: &ClusterIndex) -> Vec<BoundPod> {
    let mut pods = Vec::new();
    for (node_index, entry) in cluster.snapshot.nodes.iter().enumerate() {
        pods.extend(entry.pods.iter().map(|pod| BoundPod { node_index, pod: pod.clone() }));
    }
    pods
}

fn selector(rng: &mut fastrand::Rng, keys: usize) -> Value {
    const OPERATORS: [&str; 7] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Other"];
    let mut expressions = Vec::new();
    for _ in 0..rng.usize(..3) {
        let values: Vec<_> = (0..rng.usize(..3)).map(|_| value(rng)).collect();
        let key = rng.usize(..=keys).to_string();
        expressions.push(json!({"key": key, "operator": rng.choice(OPERATORS), "values": values}));
    }
    let mut selector = json!({"matchExpressions": expressions});
    if rng.usize(..3) == 0 {
        selector["matchLabels"] = json!({rng.usize(..=keys).to_string(): value(rng)});
    }
    selector
}

fn term_json(rng: &mut fastrand::Rng) -> Value {
    let namespaces = [rng.usize(..5).to_string()];
    let mut term = json!({"topologyKey": HOSTNAME, "namespaces": namespaces});
    term["labelSelector"] = selector(rng, KEYS);
    if rng.bool() {
        term["namespaceSelector"] = selector(rng, 0);
    }
    term
}

fn term(rng: &mut fastrand::Rng) -> Shared<PodTerm> {
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term_json(rng)]});
    let owner = pod("owner", "1").spec(json!({"affinity": {"podAntiAffinity": required}}));
    let (_, Object::Pod(owner)) = record(&owner) else { unreachable!() };
    owner.info.placement.anti_affinity[0].clone()
}

fn assert_agrees(cluster: &ClusterIndex, index: &PodIndex, terms: [&Shared<PodTerm>; 2]) {
    let matches = |term, bound: &BoundPod| cluster.term_matches(term, &bound.pod.info);
    let found: Vec<_> = index.matching(terms[0], cluster).map(|bound| &bound.pod.key).collect();
    let expected = index.all().iter().filter(|bound| matches(terms[0], bound));
    assert_eq!(found, expected.map(|bound| &bound.pod.key).collect::<Vec<_>>(), "{:?}", terms[0]);

    let is_excluded = |pod: &Pod| pod.key.name.ends_with(['1', '2', '3']);
    let mut expected = [false; 20];
    for bound in index.all().iter().filter(|bound| !is_excluded(&bound.pod)) {
        expected[bound.node_index] |= terms.iter().any(|term| matches(term, bound));
    }
    let mut found = [false; 20];
    for node_index in index.nodes_matching_any(&terms, cluster, &is_excluded) {
        found[node_index] = true;
    }
    assert_eq!(found, expected, "{terms:?}");
}

#[test]
fn the_index_finds_what_a_scan_does_also_while_it_grows() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let cluster = cluster(rng);
    let mut growing = PodIndex::default();
    let whole = PodIndex::new(bound_pods(&cluster));
    for bound in whole.all() {
        growing.push(bound.clone());
        let terms = [&term(rng), &term(rng)];
        assert_agrees(&cluster, &whole, terms);
        assert_agrees(&cluster, &growing, terms);
    }
}

/// With a controller, and a term that repels others and one that attracts them.
fn pod_with_terms(rng: &mut fastrand::Rng, name: &str) -> Value {
    let required = |term| json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    let affinity = json!({"podAntiAffinity": required(term_json(rng)), "podAffinity": required(term_json(rng))});
    let owner = json!({"kind": "ReplicaSet", "name": value(rng), "controller": true});
    pod(name, "1m")
        .spec(json!({"affinity": affinity}))
        .with(json!({"metadata": {"ownerReferences": [owner]}}))
        .labelled("0", &value(rng))
        .in_namespace(&rng.usize(..2).to_string())
        .on(&rng.usize(..64).to_string())
}

/// The nodes that each index of bound Pods gives for the Pod.
fn answers(cluster: &ClusterIndex, pod: &PodInfo) -> [Vec<usize>; 5] {
    let pods = &cluster.bound_pods;
    let term = &pod.placement.anti_affinity[0];
    let mut repelling = Vec::new();
    for entry in pods.anti_affinity(&pod.labels).filter(|e| cluster.term_matches(e.term, pod)) {
        repelling.extend(entry.owners().map(|owner| owner.node_index));
    }
    let mut attracting = Vec::new();
    for entry in pods.weighted_terms(&pod.labels).filter(|e| cluster.term_matches(e.term, pod)) {
        attracting.extend(entry.owners().map(|owner| owner.node_index));
    }
    let matching = pods.matching(term, cluster).map(|bound| bound.node_index).collect();
    let any = pods.nodes_matching_any(&[term], cluster, &|_| false);
    let any = any.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    [repelling, attracting, matching, any, pods.sibling_nodes(pod)].map(|mut nodes| {
        nodes.sort_unstable();
        nodes
    })
}

#[test]
fn an_index_that_is_handed_on_equals_a_fresh_one() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut ledger = Scene::of((0..64).map(|number| node(&number.to_string(), "8"))).ledger;
    let mut cluster = ClusterIndex::new(ledger.snapshot(None));
    let mut found = [0; 5];
    for step in 0..400 {
        let name = rng.usize(..64).to_string();
        let (kind, object) = record(&match rng.usize(..20) {
            0 => node(&name, "8"),
            1 => global("Namespace", "0").labelled("0", &value(rng)),
            _ => pod_with_terms(rng, &name),
        });
        if rng.usize(..4) == 0 {
            ledger.remove(kind, object.key());
        } else {
            ledger.apply(object);
        }
        cluster = cluster.next(ledger.snapshot(None));
        let fresh = ClusterIndex::new(ledger.snapshot(None));
        for _ in 0..4 {
            let (_, Object::Pod(probe)) = record(&pod_with_terms(rng, "probe")) else {
                unreachable!()
            };
            let expected = answers(&fresh, &probe.info);
            assert_eq!(answers(&cluster, &probe.info), expected, "step {step}");
            for (count, nodes) in found.iter_mut().zip(expected) {
                *count += nodes.len();
            }
        }
    }
    assert!(found.iter().all(|count| *count > 0), "{found:?}");
}

#[test]
fn keys_that_no_node_has_leave_room_for_the_others() {
    let cluster = ClusterIndex::new(Scene::of([node("a", "1")]).ledger.snapshot(None));
    for number in 0..1000 {
        assert_eq!(cluster.topology(&number.to_string().as_str().into()).domain(0), None);
    }
    let by_host = || cluster.topology(&HOSTNAME.into());
    assert_eq!(by_host().domain(0), Some(0));
    assert!(std::sync::Arc::ptr_eq(&by_host(), &by_host()));
}

//! The index of Pods, against asking about every Pod.

use serde_json::{Value, json};

use super::{BoundPod, ClusterIndex, PodIndex};
use crate::{
    ledger::Object,
    model::{Pod, PodTerm, Shared},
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

fn term(rng: &mut fastrand::Rng) -> Shared<PodTerm> {
    let namespaces = [rng.usize(..5).to_string()];
    let mut term = json!({"topologyKey": HOSTNAME, "namespaces": namespaces});
    term["labelSelector"] = selector(rng, KEYS);
    if rng.bool() {
        term["namespaceSelector"] = selector(rng, 0);
    }
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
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
    for bound in cluster.bound_pods().all() {
        growing.push(bound.clone());
        let terms = [&term(rng), &term(rng)];
        assert_agrees(&cluster, cluster.bound_pods(), terms);
        assert_agrees(&cluster, &growing, terms);
    }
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

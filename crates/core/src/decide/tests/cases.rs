//! Clusters that the real scheduler filled.

use serde_json::Value;

use crate::{
    scheduling::Accuracy,
    testing::{Scene, fixtures},
};

#[test]
fn each_recorded_case_gives_the_schedulers_number() {
    let cases = fixtures("cases");
    assert_eq!(cases.len(), 21);
    for (name, text) in cases {
        let placed = text.split_once(" places ").unwrap().1.split_once(' ').unwrap().0;
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
        objects.retain(|object| object["kind"] != "ReplicaSet");
        let sizing = Scene::default().and(objects).sizing();
        assert_eq!(sizing.capacity.to_string(), placed, "{name}");
        let is_crowded = name.starts_with("waiting-spread-out");
        let expected = if is_crowded { Accuracy::Estimated } else { Accuracy::Exact };
        assert_eq!(sizing.accuracy, expected, "{name}");
    }
}

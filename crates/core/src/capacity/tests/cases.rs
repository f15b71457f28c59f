//! Clusters that the real scheduler filled.

use crate::testing::{Scene, fixtures};

#[test]
fn each_recorded_case_gives_the_schedulers_number() {
    let cases = fixtures("cases");
    assert_eq!(cases.len(), 15);
    for (name, text) in cases {
        let placed = text.split_once(" places ").unwrap().1.split_once(' ').unwrap().0;
        let sizing = Scene::default().and(serde_saphyr::from_multiple(&text).unwrap()).sizing();
        assert_eq!(sizing.capacity.to_string(), placed, "{name}");
        assert!(!sizing.order_dependent, "{name}");
    }
}

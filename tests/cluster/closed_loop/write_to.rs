//! Changing where ceilings are written, and a cut that Fission does not pass on.

use std::time::{Duration, Instant};

use serde_json::json;

use super::install::Chart;
use super::rig::{Rig, full, nodes, small};
use test_support::{Object, eventually_eq};

#[test]
fn changing_the_mode_ends_no_replica_and_a_trailing_cut_reaches_the_hpa() {
    let values = json!({"webhook": {"shutdownDelaySeconds": 0}});
    let mut rig = Rig::with_chart(&nodes(&["a"]), &Chart { values, ..Chart::default() });
    rig.executor.behave_as_with_metrics();
    rig.deploy(&small("hello"));
    rig.set_busy("hello", true);
    rig.reaches(&[("hello", full(8))]);
    let began = Instant::now();

    rig.upgrade(json!({"controller": {"writeTo": "hpa"}}));
    let bounded = rig.api.patch(&rig.function("hello"), &json!({}).with_max_scale(100));
    assert_eq!(bounded.max_scale(), 100);
    rig.api.load(&nodes(&["b"]));
    rig.reaches(&[("hello", full(16))]);
    assert_eq!(rig.function("hello").version(), bounded.version());

    rig.upgrade(json!({"controller": {"writeTo": "function"}}));
    rig.reaches(&[("hello", full(16))]);
    assert_eq!(rig.function("hello").max_scale(), 16);
    assert!(rig.ended_since("hello", began).is_empty());

    rig.executor.stall();
    let cut = Instant::now();
    rig.api.patch(&bounded, &json!({}).annotated("max-scale", "12"));
    eventually_eq("the HPA's maximum", json!(12), || {
        rig.hpa("hello")["spec"]["maxReplicas"].take()
    });
    assert!(cut.elapsed() >= Duration::from_secs(2), "Fission was given no time");
    assert_eq!(rig.hpa("hello").annotation("limited-by"), "");
}

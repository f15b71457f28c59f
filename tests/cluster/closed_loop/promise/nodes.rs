//! Surplus replicas buy no nodes, and keep off those that cannot run them. No node autoscaler runs
//! here: the test checks what their source reads.

use serde_json::json;

use super::hello;
use crate::closed_loop::{
    install::Chart,
    rig::{Rig, full},
};
use test_support::{Object, eventually_eq, node};

#[test]
fn they_keep_off_windows_and_leave_a_node_that_is_to_be_deleted() {
    let rig = Rig::with_chart(&[node("a", "2", "8Gi")], &Chart::default());
    rig.deploy(&hello());
    rig.fill("hello", 4);
    let windows = json!({"metadata": {"labels": {"kubernetes.io/os": "windows"}}});
    rig.api.load(&[node("windows", "8", "8Gi").with(windows), node("b", "2", "8Gi")]);
    rig.settles(&[("hello", full(8))]);
    let on =
        |node: &str| rig.pods("hello").iter().filter(|pod| pod["spec"]["nodeName"] == node).count();
    assert_eq!(on("windows"), 0);

    let terms = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";
    for pod in rig.pods("hello") {
        let is_surplus = pod["metadata"]["labels"]["autoscaling.fission.io/tier"] == "surplus";
        assert_eq!(pod.pointer(&format!("{terms}/0/matchFields")).is_some(), is_surplus);
        let delay =
            &pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/pod-scale-up-delay"];
        assert_eq!(delay.is_string(), is_surplus);
    }

    let taint = json!({"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"});
    rig.api.patch(&node("b", "2", "8Gi"), &json!({"spec": {"taints": [taint]}}));
    eventually_eq("the replicas on that node", 0, || on("b"));
    rig.reaches(&[("hello", full(4))]);
}

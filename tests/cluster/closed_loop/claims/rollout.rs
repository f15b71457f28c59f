//! A Function's own rollout has no room to surge.

use std::collections::BTreeSet;
use std::time::Instant;

use super::tenant::Tenant;
use crate::closed_loop::rig::full;
use test_support::PodRecord;

/// Of four replicas, Fission's 20% lets one surge and none be unavailable.
pub fn a_code_update_completes_on_full_nodes(tenant: &Tenant) {
    tenant.add_node("node", "2", "8Gi");
    let busy = &tenant.deploy_small("busy");
    tenant.fill(&[busy], 4);
    let old = tenant.rig.pod_names(busy);

    let update = Instant::now();
    tenant.rig.executor.update_code(busy);

    tenant.wait_for_start(("functionName", busy), 4, update);
    tenant.rests_at(&[(busy, full(4))]);
    let ended = tenant.ended(&[busy], update);
    assert_eq!(ended.iter().map(|pod| pod.name.clone()).collect::<BTreeSet<_>>(), old);

    let history = tenant.rig.kubelet.history("functionName", busy);
    for moment in ended.iter().filter_map(|pod| pod.ended) {
        let serving = history.iter().filter(|pod| was_running(pod, moment)).count();
        assert!(serving >= 3, "only {serving} served after {:?}: {history:#?}", moment - update);
    }
}

fn was_running(pod: &PodRecord, moment: Instant) -> bool {
    pod.started.is_some_and(|started| started <= moment)
        && pod.ended.is_none_or(|ended| ended > moment)
}

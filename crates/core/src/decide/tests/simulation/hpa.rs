//! The HPA, with Fission's cold start and idle reaper.

use crate::testing::cluster_model::cluster::{Cluster, Workload};

/// Returns when it has more to do.
pub fn sync(cluster: &mut Cluster, period: u64) -> Option<u64> {
    let mut next = None;
    for index in 0..cluster.workloads.len() {
        let workload = &mut cluster.workloads[index];
        let Some(wanted) = wanted_replicas(workload) else { continue };
        // Each HPA has its own phase. A request wakes a Function without waiting for one.
        let phase = (cluster.now + 4 * index as u64) % period;
        if phase != 0 && workload.replicas > 0 {
            let due = cluster.now + period - phase;
            next = Some(next.map_or(due, |next: u64| next.min(due)));
            continue;
        }
        let function = workload.function.as_mut().unwrap();
        if wanted < workload.replicas {
            function.was_cut = wanted < function.demand;
        }
        workload.replicas = wanted;
        cluster.changed(format_args!("f{index} is scaled to {wanted}"));
    }
    next
}

/// `None` if it has them.
fn wanted_replicas(workload: &Workload) -> Option<u32> {
    let function = workload.function.as_ref()?;
    let next_step = if workload.replicas == 0 { 1 } else { (workload.replicas * 2).max(4) };
    let wanted = next_step.min(function.demand).max(function.spec.min_scale);
    let wanted = wanted.min(function.max_scale);
    (wanted != workload.replicas).then_some(wanted)
}

//! What the scheduler's `LeastAllocated` score adds for containers that state no request.

use super::{
    name::{CPU, MEMORY, Name},
    pod_spec::{Container, PodSpec},
};

const DEFAULT_MILLI_CPU: i128 = 100;
const DEFAULT_MEMORY: i128 = 200 << 20;

/// Of CPU and of memory, beyond the Pod's requests.
pub(super) fn unstated_requests(spec: &PodSpec) -> [i64; 2] {
    [unstated(spec, &CPU, DEFAULT_MILLI_CPU), unstated(spec, &MEMORY, DEFAULT_MEMORY)]
}

fn unstated(spec: &PodSpec, resource: &Name, default: i128) -> i64 {
    let is_stated = |container: &Container| container.resources.requests.get(resource).is_some();
    if spec.all_containers().all(is_stated) || spec.resources.requests.get(resource).is_some() {
        return 0;
    }
    let added = aggregate(spec, resource, default) - aggregate(spec, resource, 0);
    added.try_into().unwrap_or(0)
}

/// As [`PodSpec::aggregate`], with `default` for each request that is missing.
fn aggregate(spec: &PodSpec, resource: &Name, default: i128) -> i128 {
    let request = |container: &Container| {
        let stated = container.resources.requests.get(resource);
        stated.map_or(default, |quantity| quantity.amount(resource))
    };
    let mut sidecars = 0;
    let mut init_peak = 0;
    for container in &spec.init_containers {
        init_peak = init_peak.max(sidecars + request(container));
        if container.is_sidecar() {
            sidecars += request(container);
        }
    }
    init_peak.max(sidecars + spec.containers.iter().map(request).sum::<i128>())
}

//! The API server's checks on a defaulted Pod. Each error says why it would be rejected.

use crate::model::{
    Bounds, CPU, Labels, LimitRange, MEMORY, PodSpec, Quantity, Requirements, Side, Toleration,
    is_extended, is_huge_pages,
};

pub fn check(spec: &PodSpec, labels: &Labels, limit_ranges: &[&LimitRange]) -> Result<(), String> {
    if let Some(flaw) = spec.tolerations.iter().find_map(Toleration::flaw) {
        return Err(format!("a toleration has {flaw}"));
    }
    if let Some(flaw) = spec.affinity.as_ref().and_then(|affinity| affinity.flaw(labels)) {
        return Err(format!("a Pod affinity term has {flaw}"));
    }
    for container in spec.all_containers() {
        let mut bounds = limit_ranges.iter().flat_map(|range| &range.container);
        check_resources(&container.resources)
            .and_then(|()| bounds.try_for_each(|bounds| check_bounds(&container.resources, bounds)))
            .map_err(|cause| format!("in container {}, {cause}", container.name))?;
    }
    check_pod(spec, limit_ranges).map_err(|cause| format!("for the Pod as a whole, {cause}"))
}

fn check_pod(spec: &PodSpec, limit_ranges: &[&LimitRange]) -> Result<(), String> {
    let aggregate = spec.aggregate(Side::Requests);
    for (resource, stated) in spec.resources.requests.iter() {
        if let Some(sum) = aggregate.get(resource).filter(|sum| *sum > stated) {
            return Err(format!("the {resource} request {stated} is below its containers' {sum}"));
        }
    }
    for (resource, stated) in spec.resources.limits.iter() {
        let mut limits = spec.containers.iter().filter_map(|c| c.resources.limits.get(resource));
        if let Some(limit) = limits.find(|limit| *limit > stated) {
            return Err(format!("the {resource} limit {stated} is below a container's {limit}"));
        }
    }
    check_order(&spec.resources)?;

    let ports = spec.host_ports(spec.containers.iter());
    if let Some((_, port)) = ports.iter().enumerate().find(|(at, port)| ports[..*at].contains(port))
    {
        return Err(format!("host port {} appears twice", port.port));
    }
    if spec.active_deadline_seconds.is_some() {
        return Err("a Deployment may not set activeDeadlineSeconds".to_owned());
    }
    let total = Requirements {
        requests: spec.without_overhead(Side::Requests),
        limits: spec.without_overhead(Side::Limits),
    };
    limit_ranges.iter().flat_map(|range| &range.pod).try_for_each(|b| check_bounds(&total, b))
}

fn check_order(resources: &Requirements) -> Result<(), String> {
    for (resource, request) in resources.requests.iter() {
        if let Some(limit) = resources.limits.get(resource).filter(|limit| *limit < request) {
            return Err(format!("the {resource} request {request} is above its limit {limit}"));
        }
    }
    Ok(())
}

fn check_resources(resources: &Requirements) -> Result<(), String> {
    check_order(resources)?;
    let requested = |resource| resources.requests.get(resource).is_some();
    // Every limit has a request by now, so the requests name every resource.
    for (resource, request) in resources.requests.iter() {
        let (extended, huge) = (is_extended(resource), is_huge_pages(resource));
        let page = resource.strip_prefix("hugepages-").and_then(|size| size.parse().ok());
        let standard = huge || matches!(&**resource, "cpu" | "memory" | "ephemeral-storage");
        let cause = if request < Quantity::ZERO {
            "is negative"
        } else if !standard && !resource.contains('/') {
            "names no resource of a container"
        } else if (extended || huge) && resources.limits.get(resource) != Some(request) {
            "needs an equal limit"
        } else if extended && request.milli() % 1000 != 0 {
            "is not a whole number"
        } else if huge && !page.is_some_and(|page| is_multiple(request, page)) {
            "is not a whole number of pages"
        } else if huge && !requested(&CPU) && !requested(&MEMORY) {
            "needs a cpu or memory request beside it"
        } else {
            continue;
        };
        return Err(format!("the {resource} request {request} {cause}"));
    }
    Ok(())
}

fn is_multiple(quantity: Quantity, unit: Quantity) -> bool {
    unit.is_positive() && quantity.milli() % unit.milli() == 0
}

fn check_bounds(resources: &Requirements, bounds: &Bounds) -> Result<(), String> {
    let sides = [
        (&bounds.min, Side::Requests, "minimum", Quantity::lt as fn(&Quantity, &Quantity) -> bool),
        (&bounds.max, Side::Limits, "maximum", Quantity::gt),
    ];
    for (values, required, noun, beyond) in sides {
        for (resource, bound) in values.iter() {
            for side in Side::BOTH {
                let what = side.noun();
                let state = match resources.side(side).get(resource) {
                    None if side == required => "missing".to_owned(),
                    Some(value) if beyond(&value, &bound) => value.to_string(),
                    _ => continue,
                };
                return Err(format!(
                    "the {resource} {what} is {state}, but a LimitRange sets a {noun} of {bound}"
                ));
            }
        }
    }
    for (resource, ratio) in bounds.max_limit_request_ratio.iter() {
        let [request, limit] = Side::BOTH.map(|side| resources.side(side).get(resource));
        let [request, limit] = [request, limit].map(|value| value.unwrap_or_default().milli());
        if request == 0 || limit == 0 || limit * 1000 > request.saturating_mul(ratio.milli()) {
            return Err(format!(
                "a LimitRange wants a {resource} limit of at most {ratio} times the request"
            ));
        }
    }
    Ok(())
}

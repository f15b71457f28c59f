//! The API server's checks on a defaulted Pod. Each error says why it would be rejected.

use std::cmp::Ordering;

use crate::model::{
    Bounds, CPU, Labels, LimitRange, MEMORY, Name, PodSpec, Quantity, Requirements, Side,
    Toleration, is_extended, is_huge_pages,
};

pub fn check(spec: &PodSpec, labels: &Labels, limit_ranges: &[&LimitRange]) -> Result<(), String> {
    if let Some(error) = spec.tolerations.iter().find_map(Toleration::validation_error) {
        return Err(format!("a toleration has {error}"));
    }
    if let Some(error) =
        spec.affinity.as_ref().and_then(|affinity| affinity.validation_error(labels))
    {
        return Err(format!("a Pod affinity term has {error}"));
    }
    for constraint in &spec.topology_spread_constraints {
        if let Some(error) = constraint.validation_error() {
            return Err(format!("a topology spread constraint has {error}"));
        }
    }
    for container in spec.all_containers() {
        check_claims(&container.resources, spec)
            .and_then(|()| check_container(&container.resources, limit_ranges))
            .map_err(|cause| format!("in container {}, {cause}", container.name))?;
    }
    check_pod(spec, limit_ranges).map_err(|cause| format!("for the Pod as a whole, {cause}"))
}

fn check_claims(resources: &Requirements, spec: &PodSpec) -> Result<(), String> {
    match resources.claims.iter().find(|claim| !spec.resource_claims.contains(claim)) {
        Some(claim) => Err(format!(
            "resources.claims names {}, which is not among the Pod's resourceClaims",
            claim.name
        )),
        None => Ok(()),
    }
}

fn check_container(resources: &Requirements, limit_ranges: &[&LimitRange]) -> Result<(), String> {
    check_resources(resources)?;
    for bounds in limit_ranges.iter().flat_map(|range| &range.container) {
        check_bounds(resources, bounds)?;
    }
    Ok(())
}

fn check_pod(spec: &PodSpec, limit_ranges: &[&LimitRange]) -> Result<(), String> {
    let aggregate = spec.aggregate(Side::Requests);
    for (resource, stated) in spec.resources.requests.iter() {
        if let Some(sum) = aggregate.get(resource).filter(|sum| *sum > stated) {
            return Err(format!("the {resource} request {stated} is below its containers' {sum}"));
        }
    }
    for (resource, stated) in spec.resources.limits.iter() {
        let mut limits =
            spec.containers.iter().filter_map(|container| container.resources.limits.get(resource));
        if let Some(limit) = limits.find(|limit| *limit > stated) {
            return Err(format!("the {resource} limit {stated} is below a container's {limit}"));
        }
    }
    check_requests_within_limits(&spec.resources)?;

    let ports = spec.host_ports(spec.containers.iter());
    for (index, port) in ports.iter().enumerate() {
        if ports[..index].contains(port) {
            return Err(format!("host port {} appears twice", port.port));
        }
    }
    if spec.active_deadline_seconds.is_some() {
        return Err("a Deployment may not set activeDeadlineSeconds".to_owned());
    }
    let total = Requirements {
        requests: spec.without_overhead(Side::Requests),
        limits: spec.without_overhead(Side::Limits),
        claims: Vec::new(),
    };
    for bounds in limit_ranges.iter().flat_map(|range| &range.pod) {
        check_bounds(&total, bounds)?;
    }
    Ok(())
}

fn check_requests_within_limits(resources: &Requirements) -> Result<(), String> {
    for (resource, request) in resources.requests.iter() {
        if let Some(limit) = resources.limits.get(resource).filter(|limit| *limit < request) {
            return Err(format!("the {resource} request {request} is above its limit {limit}"));
        }
    }
    Ok(())
}

fn check_resources(resources: &Requirements) -> Result<(), String> {
    check_requests_within_limits(resources)?;
    let requested = |resource| resources.requests.get(resource).is_some();
    // Every limit has a request by now, so the requests name every resource.
    for (resource, request) in resources.requests.iter() {
        let extended = is_extended(resource);
        let huge = is_huge_pages(resource);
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
    for (resource, minimum) in bounds.min.iter() {
        check_bound(resources, resource, Bound::Minimum, minimum)?;
    }
    for (resource, maximum) in bounds.max.iter() {
        check_bound(resources, resource, Bound::Maximum, maximum)?;
    }
    for (resource, ratio) in bounds.max_limit_request_ratio.iter() {
        let request = resources.requests.get(resource).unwrap_or_default().milli();
        let limit = resources.limits.get(resource).unwrap_or_default().milli();
        if request == 0 || limit == 0 || limit * 1000 > request.saturating_mul(ratio.milli()) {
            return Err(format!(
                "a LimitRange wants a {resource} limit of at most {ratio} times the request"
            ));
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Bound {
    Minimum,
    Maximum,
}

fn check_bound(
    resources: &Requirements,
    resource: &Name,
    kind: Bound,
    bound: Quantity,
) -> Result<(), String> {
    let (noun, required_side, violation) = match kind {
        Bound::Minimum => ("minimum", Side::Requests, Ordering::Less),
        Bound::Maximum => ("maximum", Side::Limits, Ordering::Greater),
    };
    for side in Side::BOTH {
        let found = match resources.side(side).get(resource) {
            None if side == required_side => "missing".to_owned(),
            Some(value) if value.cmp(&bound) == violation => value.to_string(),
            _ => continue,
        };
        let side = side.noun();
        return Err(format!(
            "the {resource} {side} is {found}, but a LimitRange sets a {noun} of {bound}"
        ));
    }
    Ok(())
}

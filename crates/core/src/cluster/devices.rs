//! Extended resources that DRA serves. Their devices are not counted.

use crate::{
    ledger::Kind,
    model::{DeviceClass, Name, PodInfo, is_extended},
    plan::{Plan, Unknown},
    scheduling::ClusterIndex,
};

/// A node that lacks the resource may still have devices for it, so 0 would be a guess.
pub fn check(cluster: &ClusterIndex, plan: &Plan) -> Result<(), Unknown> {
    let Ok(replica) = &plan.replica else { return Ok(()) };
    for resource in requested(&replica.info) {
        if let Some(class) = backing_class(cluster, resource) {
            let class = Name::from(&*class.key.name);
            return Err(Unknown::DeviceClass { resource: resource.clone(), class });
        }
        if !cluster.snapshot.catalog.unreadable.contains(&Kind::DeviceClass) {
            continue;
        }
        let mut replicas = cluster.pods_of(&plan.owner).bound.iter();
        let runs_without = replicas.any(|replica| {
            replica.pod.amounts().of(resource) > 0 && !has(cluster, replica.node_index, resource)
        });
        if runs_without || resource.starts_with(DeviceClass::RESOURCE_PREFIX) {
            return Err(Unknown::UnreadDeviceClass(resource.clone()));
        }
    }
    Ok(())
}

/// Whether a DeviceClass is known to serve one of the Pod's requests.
pub fn are_requested(cluster: &ClusterIndex, pod: &PodInfo) -> bool {
    requested(pod).any(|resource| backing_class(cluster, resource).is_some())
}

/// Whether the Pod requests what no node has, and a DeviceClass that was not read could serve.
pub fn may_be_requested(cluster: &ClusterIndex, pod: &PodInfo) -> bool {
    let is_nowhere = |resource| (0..cluster.node_count()).all(|node| !has(cluster, node, resource));
    cluster.snapshot.catalog.unreadable.contains(&Kind::DeviceClass)
        && requested(pod).any(is_nowhere)
}

fn requested(pod: &PodInfo) -> impl Iterator<Item = &Name> {
    let resources = pod.usage.amounts.iter().map(|(resource, _)| resource);
    resources.filter(|name| is_extended(name) || name.starts_with(DeviceClass::RESOURCE_PREFIX))
}

/// `None` too if every node has the resource, since a node's own count then decides.
fn backing_class<'a>(cluster: &'a ClusterIndex, resource: &Name) -> Option<&'a DeviceClass> {
    let class = cluster.snapshot.catalog.device_classes.iter().find(|each| each.backs(resource))?;
    let is_everywhere = (0..cluster.node_count()).all(|node| has(cluster, node, resource));
    if is_everywhere { None } else { Some(class) }
}

fn has(cluster: &ClusterIndex, node_index: usize, resource: &Name) -> bool {
    cluster.node(node_index).allocatable.of(resource) > 0
}

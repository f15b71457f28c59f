//! What admission has added to a workload's Pods, and would add to its next.

use autofission_core::model::{Container, Labels, PodSpec};

/// `running` is the spec of one of its Pods, and `source` the template that it came from, with the
/// API server's defaults. Without that, only containers are taken for injected.
pub fn inject(template: &mut PodSpec, running: &PodSpec, source: Option<&PodSpec>) {
    let known = template.clone();
    // A Pod that shares no container with the template shows a rewrite, and no injection.
    let origin = source.unwrap_or(&known);
    if !running.containers.iter().any(|each| origin.container(&each.name).is_some()) {
        return;
    }
    let is_injected = |container: &&Container| {
        origin.container(&container.name).is_none() && known.container(&container.name).is_none()
    };
    template.containers.extend(running.containers.iter().filter(is_injected).cloned());
    // Injectors put theirs first, so that the others start beside them.
    let init_containers = running.init_containers.iter().filter(is_injected).cloned();
    template.init_containers.splice(..0, init_containers);

    let Some(source) = source else { return };
    let added = running.tolerations.iter().filter(|each| !source.tolerations.contains(each));
    template.tolerations.extend(added.cloned());
    let mut selector = Vec::new();
    for (key, value) in running.node_selector.iter() {
        if source.node_selector.get(key).is_none() {
            selector.push((key.clone(), value.clone()));
        }
    }
    template.node_selector = Labels::from_iter(selector).overlaid(&template.node_selector);
}

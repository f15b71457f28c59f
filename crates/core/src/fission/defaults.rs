//! What the API server adds when it makes a Pod from a template.

use crate::model::{
    CPU, LimitRange, MEMORY, Name, PodSpec, PriorityClass, Requirements, Resources, RuntimeClass,
    Side, is_huge_pages,
};

/// A list of classes is `None` when it cannot be read. A name is then taken on trust.
pub struct Defaults<'a> {
    pub limit_ranges: Vec<&'a LimitRange>,
    pub priority_classes: Option<Vec<&'a PriorityClass>>,
    pub runtime_classes: Option<Vec<&'a RuntimeClass>>,
}

impl Defaults<'_> {
    /// The error says why the API server would reject the Pod.
    pub fn apply(&self, spec: &mut PodSpec) -> Result<(), String> {
        for container in spec.all_containers_mut() {
            container.resources.requests.fill(&container.resources.limits);
        }
        default_pod_level(spec);
        for container in spec.all_containers_mut() {
            self.complete(&mut container.resources);
        }
        // Both are applied even if one fails, since a rejected replica is still shown.
        let priority = match &self.priority_classes {
            Some(classes) => apply_priority_class(spec, classes),
            None => Ok(()),
        };
        let runtime = match &self.runtime_classes {
            Some(classes) => apply_runtime_class(spec, classes),
            None => Ok(()),
        };
        priority.and(runtime)
    }

    /// One container's resources, as its Pod would have them.
    pub fn complete(&self, resources: &mut Requirements) {
        resources.requests.fill(&resources.limits);
        // The API server takes the first of several LimitRanges in no fixed order. The largest
        // default gives the lowest capacity that it can reach.
        for side in Side::BOTH {
            let mut defaults = Resources::default();
            for range in &self.limit_ranges {
                defaults.raise(range.defaults.side(side));
            }
            resources.side_mut(side).fill(&defaults);
        }
    }
}

fn default_pod_level(spec: &mut PodSpec) {
    if spec.resources.is_empty() {
        return;
    }
    for (resource, limit) in spec.aggregate(Side::Limits).iter() {
        let stated = |side| spec.resources.side(side).get(resource).is_some();
        if is_huge_pages(resource) && !stated(Side::Requests) && !stated(Side::Limits) {
            spec.resources.limits.set(resource, limit);
        }
    }
    if !spec.resources.limits.is_empty() {
        let aggregate = spec.aggregate(Side::Requests);
        for resource in [&*CPU, &*MEMORY] {
            if spec.resources.requests.get(resource).is_none()
                && let Some(request) = aggregate.get(resource)
            {
                spec.resources.requests.set(resource, request);
            }
        }
        spec.resources.requests.fill(&spec.resources.limits);
    }
}

fn apply_priority_class(spec: &mut PodSpec, classes: &[&PriorityClass]) -> Result<(), String> {
    let mut value = 0;
    let mut policy = "PreemptLowerPriority";
    if let Some(class) = find_priority_class(&spec.priority_class_name, classes)? {
        spec.priority_class_name = Name::from(&*class.key.name);
        value = class.value;
        if !class.preemption_policy.is_empty() {
            policy = &class.preemption_policy;
        }
    }
    let stated_priority = spec.priority.replace(value);
    if let Some(stated) = stated_priority
        && stated != value
    {
        return Err(format!("its priority {stated} differs from its PriorityClass's {value}"));
    }
    if let Some(stated) = spec.preemption_policy.non_empty()
        && *stated != policy
    {
        return Err(format!("its preemptionPolicy {stated} differs from its PriorityClass's"));
    }
    Ok(())
}

/// The class of that name, or for an empty name the lowest global default.
fn find_priority_class<'a>(
    name: &Name,
    classes: &[&'a PriorityClass],
) -> Result<Option<&'a PriorityClass>, String> {
    let mut classes = classes.iter().copied();
    if name.is_empty() {
        return Ok(classes.filter(|class| class.global_default).min_by_key(|class| class.value));
    }
    match classes.find(|class| *name == *class.key.name) {
        Some(class) => Ok(Some(class)),
        None => Err(format!("PriorityClass {name} does not exist")),
    }
}

fn apply_runtime_class(spec: &mut PodSpec, classes: &[&RuntimeClass]) -> Result<(), String> {
    let Some(name) = spec.runtime_class_name.non_empty() else {
        if spec.overhead.is_empty() {
            return Ok(());
        }
        return Err("it has overhead but no RuntimeClass".to_owned());
    };
    let Some(class) = classes.iter().find(|class| *name == *class.key.name) else {
        return Err(format!("RuntimeClass {name} does not exist"));
    };
    if !spec.overhead.is_empty() && spec.overhead != class.overhead.pod_fixed {
        return Err(format!("its overhead differs from that of RuntimeClass {name}"));
    }
    spec.overhead.clone_from(&class.overhead.pod_fixed);
    let selector = &class.scheduling.node_selector;
    for (key, value) in spec.node_selector.iter() {
        if selector.get(key).is_some_and(|required| required != value) {
            return Err(format!("its nodeSelector and RuntimeClass {name} disagree on {key}"));
        }
    }
    spec.node_selector = spec.node_selector.overlaid(selector);
    spec.tolerations.extend(class.scheduling.tolerations.iter().cloned());
    Ok(())
}

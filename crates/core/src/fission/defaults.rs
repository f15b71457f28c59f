//! What the API server adds when it makes a Pod from a template.

use crate::model::{
    CPU, LimitRange, MEMORY, Name, PodSpec, PriorityClass, Requirements, RuntimeClass, Side,
    is_huge_pages,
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
        let priority = self.priority_classes.as_ref().map_or(Ok(()), |all| prioritize(spec, all));
        let runtime = self.runtime_classes.as_ref().map_or(Ok(()), |all| apply_runtime(spec, all));
        priority.and(runtime)
    }

    /// One container's resources, as its Pod would have them.
    pub fn complete(&self, resources: &mut Requirements) {
        resources.requests.fill(&resources.limits);
        // The API server takes the first of several LimitRanges in no fixed order. The largest
        // default gives the lowest capacity that it can reach.
        for side in Side::BOTH {
            let mut defaults = crate::model::Resources::default();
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
        let found = |resource: &Name| Some((resource.clone(), aggregate.get(resource)?));
        spec.resources.requests.fill(&[&*CPU, &*MEMORY].into_iter().filter_map(found).collect());
        spec.resources.requests.fill(&spec.resources.limits);
    }
}

fn prioritize(spec: &mut PodSpec, classes: &[&PriorityClass]) -> Result<(), String> {
    const PREEMPTS: &str = "PreemptLowerPriority";
    let class = match spec.priority_class_name.non_empty() {
        None => classes.iter().filter(|class| class.global_default).min_by_key(|class| class.value),
        Some(name) => Some(
            (classes.iter().find(|class| *name == *class.key.name))
                .ok_or_else(|| format!("PriorityClass {name} does not exist"))?,
        ),
    };
    let value = class.map_or(0, |class| class.value);
    let policy = class.and_then(|class| class.preemption_policy.non_empty());
    if let Some(class) = class {
        spec.priority_class_name = Name::from(&*class.key.name);
    }
    if let Some(stated) = spec.priority.replace(value).filter(|stated| *stated != value) {
        return Err(format!("its priority {stated} differs from its PriorityClass's {value}"));
    }
    match spec.preemption_policy.non_empty() {
        Some(stated) if *stated != policy.map_or(PREEMPTS, |policy| policy) => {
            Err(format!("its preemptionPolicy {stated} differs from its PriorityClass's"))
        }
        _ => Ok(()),
    }
}

fn apply_runtime(spec: &mut PodSpec, classes: &[&RuntimeClass]) -> Result<(), String> {
    let Some(name) = spec.runtime_class_name.non_empty() else {
        let stated = !spec.overhead.is_empty();
        return if stated { Err("it has overhead but no RuntimeClass".to_owned()) } else { Ok(()) };
    };
    let class = (classes.iter().find(|class| *name == *class.key.name))
        .ok_or_else(|| format!("RuntimeClass {name} does not exist"))?;
    if !spec.overhead.is_empty() && spec.overhead != class.overhead.pod_fixed {
        return Err(format!("its overhead differs from that of RuntimeClass {name}"));
    }
    spec.overhead.clone_from(&class.overhead.pod_fixed);
    let selector = &class.scheduling.node_selector;
    let differs = |(key, value): &(&Name, &Name)| selector.get(key).is_some_and(|v| v != *value);
    if let Some((key, _)) = spec.node_selector.iter().find(differs) {
        return Err(format!("its nodeSelector and RuntimeClass {name} disagree on {key}"));
    }
    spec.node_selector = spec.node_selector.overlaid(selector);
    spec.tolerations.extend(class.scheduling.tolerations.iter().cloned());
    Ok(())
}

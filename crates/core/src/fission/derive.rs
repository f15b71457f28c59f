//! The Pod template that Fission's newdeploy executor builds.

use super::{
    environment::Environment,
    executor::FissionSettings,
    function::Function,
    names::PodNames,
    origin::{Origin, Origins},
};
use crate::model::{
    CPU, Container, Labels, MEMORY, Name, PodSpec, PreStop, Requirements, Side, Template,
};

/// The name of the container that loads the code.
pub const FETCHER: &str = "fetcher";

#[derive(Debug, Clone)]
pub struct DerivedTemplate {
    pub template: Template,
    /// The container that runs the Function's code.
    pub main: Name,
    pub origins: Origins,
    /// Why Fission would make no Deployment.
    pub build_error: Option<String>,
}

pub fn derive(
    function: &Function,
    environment: &Environment,
    fission: &FissionSettings,
) -> DerivedTemplate {
    let renamed = environment.container.as_ref().and_then(|layer| layer.value.name.non_empty());
    let main = renamed.cloned().unwrap_or_else(|| Name::from(&*environment.key.name));
    let mut builder = Builder::default();

    builder.add_container(&container(&main, environment.resources.clone()), Origin::Environment);
    builder.add_container(
        &container(&main, effective_function_resources(&function.resources)),
        Origin::Function,
    );
    if let Some(layer) = &environment.container {
        let named = Container { name: main.clone(), ..layer.value.clone() };
        builder.add_container(&named, Origin::RuntimeContainer);
    }
    if let Some(patch) = &fission.patch {
        builder.merge_pod_spec(&patch.value, Origin::Patch);
    }
    builder.add_container(&container(&FETCHER.into(), fission.fetcher.clone()), Origin::Fetcher);
    if let Some(podspec) = &environment.podspec {
        builder.merge_pod_spec(&podspec.value, Origin::RuntimePodSpec);
    }

    let build_error = check_buildable(environment, fission, &main, renamed.is_some()).err();
    DerivedTemplate {
        template: Template { labels: labels(function, environment), spec: builder.spec },
        main,
        origins: builder.origins,
        build_error: build_error
            .map(|cause| format!("Fission cannot build its Deployment: {cause}")),
    }
}

impl DerivedTemplate {
    /// The keys that Fission itself sets, as opposed to those it copies from the user.
    pub const OWN_LABELS: [&str; 7] = [
        "executorType",
        "functionName",
        "functionNamespace",
        "functionUid",
        "environmentName",
        "environmentNamespace",
        "environmentUid",
    ];
}

fn labels(function: &Function, environment: &Environment) -> Labels {
    let values = [
        "newdeploy",
        &function.key.name,
        &function.key.namespace,
        &function.uid,
        &environment.key.name,
        &environment.key.namespace,
        &environment.uid,
    ];
    let own = DerivedTemplate::OWN_LABELS
        .into_iter()
        .zip(values)
        .map(|(key, value)| (key.into(), value.into()));
    own.collect::<Labels>().overlaid(&environment.labels).overlaid(&function.labels)
}

fn container(name: &Name, resources: Requirements) -> Container {
    Container { name: name.clone(), resources, ..Container::default() }
}

/// Of a Function's resources, only non-zero CPU and memory count.
fn effective_function_resources(resources: &Requirements) -> Requirements {
    let mut effective = Requirements::default();
    for side in Side::BOTH {
        for resource in [&*CPU, &*MEMORY] {
            if let Some(value) =
                resources.side(side).get(resource).filter(|value| value.milli() != 0)
            {
                effective.side_mut(side).set(resource, value);
            }
        }
    }
    effective
}

/// Whether Fission can merge the layers. `main_is_named` is whether `runtime.container` has a name.
fn check_buildable(
    environment: &Environment,
    fission: &FissionSettings,
    main: &Name,
    main_is_named: bool,
) -> Result<(), String> {
    match &environment.podspec {
        Some(podspec)
            if main_is_named
                && !podspec.value.containers.iter().any(|container| container.name == *main) =>
        {
            return Err(format!("runtime.podspec does not list runtime.container {main}"));
        }
        None if *main != *environment.key.name => {
            return Err(format!("runtime.container is renamed to {main} with no runtime.podspec"));
        }
        _ => {}
    }
    let mut names = PodNames::new(main, environment.container.as_ref().map(|layer| &layer.names))?;
    if let Some(patch) = &fission.patch {
        names.merge(&patch.names)?;
    }
    names.add_fetcher();
    if let Some(podspec) = &environment.podspec {
        names.merge(&podspec.names)?;
    }
    names.check()
}

#[derive(Default)]
struct Builder {
    spec: PodSpec,
    origins: Origins,
}

impl Builder {
    fn add_container(&mut self, container: &Container, origin: Origin) {
        merge_container(&mut self.spec.containers, container);
        self.origins.record(&container.name, &container.resources, origin);
    }

    /// Fission silently drops every field that is not named here.
    fn merge_pod_spec(&mut self, layer: &PodSpec, origin: Origin) {
        for container in &layer.containers {
            self.add_container(container, origin);
        }
        let spec = &mut self.spec;
        for container in &layer.init_containers {
            merge_container(&mut spec.init_containers, container);
            self.origins.record(&container.name, &container.resources, origin);
        }
        // The earlier value wins, unless it is empty.
        let earlier = spec.node_selector.iter().filter(|(_, value)| !value.is_empty());
        let earlier = earlier.map(|(key, value)| (key.clone(), value.clone())).collect();
        spec.node_selector = spec.node_selector.overlaid(&layer.node_selector).overlaid(&earlier);
        spec.tolerations.extend(layer.tolerations.iter().cloned());
        spec.affinity = layer.affinity.clone().or(spec.affinity.take());
        spec.priority = layer.priority.or(spec.priority);
        spec.active_deadline_seconds =
            layer.active_deadline_seconds.or(spec.active_deadline_seconds);
        spec.volumes.append(&layer.volumes);
        replace_if_set(&mut spec.node_name, &layer.node_name);
        replace_if_set(&mut spec.scheduler_name, &layer.scheduler_name);
        replace_if_set(&mut spec.priority_class_name, &layer.priority_class_name);
        replace_if_set(&mut spec.preemption_policy, &layer.preemption_policy);
        replace_if_set(&mut spec.runtime_class_name, &layer.runtime_class_name);
    }
}

fn merge_container(containers: &mut Vec<Container>, later: &Container) {
    match containers.iter_mut().find(|container| container.name == later.name) {
        Some(container) => {
            container.resources.overlay(&later.resources);
            container.ports.extend(later.ports.iter().cloned());
            replace_if_set(&mut container.restart_policy, &later.restart_policy);
            if later.lifecycle.pre_stop != PreStop::None {
                container.lifecycle = later.lifecycle;
            }
        }
        None => containers.push(later.clone()),
    }
}

fn replace_if_set(field: &mut Name, later: &Name) {
    if !later.is_empty() {
        field.clone_from(later);
    }
}

//! The Pod that would be created for a Function.

use super::{defaults::Defaults, origin::Origins, validity};
use crate::model::{
    Container, Name, Placement, Pod, PodInfo, PodSpec, PodUsage, Requirements, Shared, Side,
    Template,
};

#[derive(Debug, Clone)]
pub struct Replica {
    /// After the API server's defaults.
    pub spec: PodSpec,
    pub info: PodInfo,
    pub origins: Origins,
    /// Why the API server would not accept it.
    pub rejection: Option<String>,
}

impl Replica {
    pub fn new(namespace: Name, template: Template, origins: Origins, defaults: &Defaults) -> Self {
        let Template { labels, mut spec } = template;
        let defaulted = defaults.apply(&mut spec);
        let rejection =
            defaulted.and_then(|()| validity::check(&spec, &labels, &defaults.limit_ranges)).err();
        Self { info: PodInfo::new(namespace, labels, &spec), spec, origins, rejection }
    }

    /// Its `info`, with what a running sibling shows beyond the template.
    pub fn info_with_injected(&self, sibling: &Pod, rolling_out: bool) -> PodInfo {
        let placement = &*self.info.placement;
        let nodes = Shared::new(placement.nodes.with_injected(&sibling.info.placement.nodes));
        PodInfo {
            usage: self.usage_beside(sibling, rolling_out),
            placement: Shared::new(Placement { nodes, ..placement.clone() }),
            ..self.info.clone()
        }
    }

    /// During a rollout the sibling may come from an older template, so its sizes prove nothing and
    /// only containers that the template lacks are taken.
    fn usage_beside(&self, sibling: &Pod, rolling_out: bool) -> Shared<PodUsage> {
        let usage = &self.info.usage;
        let sibling_usage = &sibling.info.usage;
        if usage.effective == sibling_usage.effective {
            return usage.clone();
        }
        let mut effective = usage.effective.clone();
        let observed = match &sibling.info.spec {
            Some(spec) if rolling_out => &self.requirements_with_injected(spec),
            _ => &sibling_usage.effective,
        };
        for side in Side::BOTH {
            effective.side_mut(side).raise(observed.side(side));
        }
        Shared::new(PodUsage::new(&self.spec, effective))
    }

    /// The template's requirements, plus those of the containers that only the sibling has.
    fn requirements_with_injected(&self, sibling: &PodSpec) -> Requirements {
        let mut spec = self.spec.clone();
        if self.spec.all_containers().all(|container| sibling.container(&container.name).is_some())
        {
            spec.containers = self.sized_as_template(&sibling.containers);
            spec.init_containers = self.sized_as_template(&sibling.init_containers);
        }
        spec.effective_requirements()
    }

    /// Each container, or the template's of that name if it has one.
    fn sized_as_template(&self, containers: &[Container]) -> Vec<Container> {
        containers
            .iter()
            .map(|container| self.spec.container(&container.name).unwrap_or(container).clone())
            .collect()
    }
}

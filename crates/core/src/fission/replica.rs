//! The Pod that would be created for a Function.

use super::{Defaults, Origins, validity};
use crate::model::{
    Name, Placement, Pod, PodInfo, PodSpec, PodUsage, Requirements, Shared, Side, Template,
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
        let verdict = defaults.apply(&mut spec);
        let rejection =
            verdict.and_then(|()| validity::check(&spec, &labels, &defaults.limit_ranges)).err();
        Self { info: PodInfo::new(namespace, labels, &spec), spec, origins, rejection }
    }

    /// The profile, with what a running sibling shows beyond the template.
    pub fn beside(&self, sibling: &Pod, rolling_out: bool) -> PodInfo {
        let ours = &*self.info.placement;
        let nodes = Shared::new(ours.nodes.with_injected(&sibling.info.placement.nodes));
        PodInfo {
            usage: self.charge_beside(sibling, rolling_out),
            placement: Shared::new(Placement { nodes, ..ours.clone() }),
            ..self.info.clone()
        }
    }

    /// During a rollout the sibling may come from an older template, so its sizes prove nothing and
    /// only containers that the template lacks are taken.
    fn charge_beside(&self, sibling: &Pod, rolling_out: bool) -> Shared<PodUsage> {
        let (ours, theirs) = (&self.info.usage, &sibling.info.usage);
        if ours.effective == theirs.effective {
            return ours.clone();
        }
        let mut effective = ours.effective.clone();
        let shown = match &sibling.info.spec {
            Some(spec) if rolling_out => &self.with_injected(spec),
            _ => &theirs.effective,
        };
        for side in Side::BOTH {
            effective.side_mut(side).raise(shown.side(side));
        }
        Shared::new(PodUsage::new(&self.spec, effective))
    }

    fn with_injected(&self, shown: &PodSpec) -> Requirements {
        let mut spec = self.spec.clone();
        if self.spec.all_containers().all(|container| shown.container(&container.name).is_some()) {
            for (ours, theirs) in [
                (&mut spec.containers, &shown.containers),
                (&mut spec.init_containers, &shown.init_containers),
            ] {
                let own = |name| self.spec.container(name);
                *ours = theirs.iter().map(|c| own(&c.name).unwrap_or(c).clone()).collect();
            }
        }
        spec.effective_requirements()
    }
}

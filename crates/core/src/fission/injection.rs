//! What admission adds to a Pod beyond its template, as an existing Pod shows it.

use super::{namespace_plugins, replica::Replica};
use crate::model::{
    Container, DRAIN_CONTAINER, Deployment, Namespace, Placement, Pod, PodInfo, PodSpec, PodUsage,
    Requirements, Revision, Shared, Side,
};

/// The Pod of a workload that says most about its next one.
#[derive(Clone, Copy)]
pub struct Sibling<'a> {
    pub pod: &'a Pod,
    revision: Revision,
}

impl<'a> Sibling<'a> {
    pub fn best(
        deployment: Option<&Deployment>,
        pods: impl Iterator<Item = &'a Pod>,
    ) -> Option<Self> {
        let siblings = pods.map(|pod| Self { pod, revision: Revision::of(pod, deployment) });
        // A bound Pod comes first because a Pending one goes when the ceiling falls, and the
        // ceiling would then rise again.
        siblings
            .filter(|each| each.pod.node.is_some() || each.revision == Revision::Current)
            .max_by_key(|Self { pod, revision }| {
                (*revision, !pod.terminating, pod.node.is_some(), !pod.info.edited, pod.created)
            })
    }

    /// Whether a rule that it has beyond the template was injected. If so, it also shows whether the
    /// plugins that read the Namespace's annotations are enabled.
    fn shows_rules(self) -> bool {
        self.revision != Revision::Older
    }

    fn shows_sizes(self) -> bool {
        self.revision == Revision::Current && !self.pod.terminating && !self.pod.info.edited
    }
}

impl Replica {
    /// Its `info`, as admission is expected to leave it.
    pub fn admitted(&self, sibling: Option<Sibling>, namespace: Option<&Namespace>) -> PodInfo {
        let mut info = self.info.clone();
        if let Some(sibling) = sibling {
            info.usage = self.usage_beside(sibling);
        }
        if let Some(sibling) = sibling.filter(|sibling| sibling.shows_rules()) {
            info.placement = Shared::new(self.placement_beside(&sibling.pod.info));
        } else if let Some(namespace) = namespace
            && let Some(Ok(rules)) = namespace_plugins::admit(namespace, &info)
        {
            let nodes = Shared::new(rules);
            info.placement = Shared::new(Placement { nodes, ..Placement::clone(&info.placement) });
        }
        info
    }

    /// Why the Namespace's annotations would have it rejected, unless a Pod was admitted despite
    /// them and none has been refused since.
    pub fn rejection_by<'a>(
        &self,
        namespace: &Namespace,
        deployment: Option<&Deployment>,
        pods: impl Iterator<Item = &'a Pod>,
    ) -> Option<String> {
        let cause = namespace_plugins::admit(namespace, &self.info)?.err()?;
        let is_refused =
            deployment.is_some_and(|each| each.refusal.is_some() && !each.exceeded_quota);
        let was_admitted = Sibling::best(deployment, pods).is_some_and(Sibling::shows_rules);
        if was_admitted && !is_refused { None } else { Some(cause) }
    }

    fn placement_beside(&self, sibling: &PodInfo) -> Placement {
        let mut placement = Placement::clone(&self.info.placement);
        placement.nodes = Shared::new(placement.nodes.with_injected(&sibling.placement.nodes));
        if placement.spread.is_empty()
            && let Some(spec) = &sibling.spec
        {
            placement.spread = spec.required_spread(&self.info.namespace, &self.info.labels);
        }
        placement
    }

    /// Where the sibling's sizes prove nothing, only containers that the template lacks are taken.
    fn usage_beside(&self, sibling: Sibling) -> Shared<PodUsage> {
        let usage = &self.info.usage;
        let sibling_usage = &sibling.pod.info.usage;
        if usage.effective == sibling_usage.effective {
            return usage.clone();
        }
        let mut effective = usage.effective.clone();
        let observed = match &sibling.pod.info.spec {
            // A sibling without a drain shows what else is injected all the same.
            Some(spec) if self.spec.has_drain() && !spec.has_drain() => {
                let mut spec = PodSpec::clone(spec);
                spec.containers.extend(self.spec.container(&DRAIN_CONTAINER.into()).cloned());
                &if sibling.shows_sizes() {
                    spec.effective_requirements()
                } else {
                    self.requirements_with_injected(&spec)
                }
            }
            Some(spec) if !sibling.shows_sizes() => &self.requirements_with_injected(spec),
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

//! Where Fission reports success and leaves the live Deployment as it was.

use super::Plan;
use crate::{
    fission::Derived,
    model::{CPU, MEMORY, Name, Side},
};

impl Plan {
    /// A label that differs from the Deployment's immutable selector, which stops code updates.
    pub fn frozen_by(&self) -> Option<Name> {
        let selector = &self.deployment.as_ref()?.selector;
        let wanted = self.derived.as_ref().map_or(&self.function.labels, |d| &d.template.labels);
        let users = |key: &Name| !Derived::OWN_LABELS.contains(&&**key);
        let changed = wanted.iter().find(|(key, value)| match selector.get(key) {
            Some(live) => live != *value && (users(key) || *key == "environmentName"),
            None => users(key),
        });
        // Without the Environment, its labels are unknown and would all seem removed.
        let mut known = selector.iter().filter(|_| self.derived.is_some());
        let removed = || known.find(|(key, _)| users(key) && wanted.get(key).is_none());
        changed.or_else(removed).map(|(key, _)| key.clone())
    }

    /// Whether the main container's CPU or memory differs between the spec and the Deployment.
    pub fn resources_drifted(&self) -> bool {
        let (Some(derived), Some(live)) = (&self.derived, &self.deployment) else { return false };
        let [wanted, live] = [&derived.template, &live.template].map(|template| {
            let resources = &template.spec.container(&derived.main)?.resources;
            Some(
                Side::BOTH.map(|side| [&*CPU, &*MEMORY].map(|name| resources.side(side).get(name))),
            )
        });
        live.is_some() && wanted != live
    }

    /// The command after which Fission builds the workload afresh.
    pub fn recreation(&self) -> String {
        let (namespace, name) = (&self.owner.namespace, &self.function.key.name);
        format!("kubectl delete deployment,service,hpa -n {namespace} -l functionName={name}")
    }
}

//! Where Fission reports success and leaves the live Deployment as it was.

use super::Plan;
use crate::{
    fission::DerivedTemplate,
    model::{CPU, MEMORY, Name, Side},
};

impl Plan {
    /// A label that differs from the Deployment's immutable selector, which stops code updates.
    pub fn frozen_by(&self) -> Option<Name> {
        let selector = &self.deployment.as_ref()?.selector;
        let wanted = match &self.derived {
            Some(derived) => &derived.template.labels,
            None => &self.function.labels,
        };
        for (key, value) in wanted.iter() {
            let differs = match selector.get(key) {
                Some(live) => live != value && (is_users_label(key) || *key == "environmentName"),
                None => is_users_label(key),
            };
            if differs {
                return Some(key.clone());
            }
        }
        // Without the Environment, its labels are unknown and would all seem removed.
        self.derived.as_ref()?;
        let mut live_keys = selector.iter().map(|(key, _)| key);
        live_keys.find(|key| is_users_label(key) && wanted.get(key).is_none()).cloned()
    }

    /// Whether the main container's CPU or memory differs between the spec and the Deployment.
    pub fn resources_drifted(&self) -> bool {
        let Some(derived) = &self.derived else { return false };
        let Some(deployment) = &self.deployment else { return false };
        let Some(live) = deployment.template.spec.container(&derived.main) else { return false };
        let Some(wanted) = derived.template.spec.container(&derived.main) else { return true };
        Side::BOTH.into_iter().any(|side| {
            let live = live.resources.side(side);
            let wanted = wanted.resources.side(side);
            live.get(&CPU) != wanted.get(&CPU) || live.get(&MEMORY) != wanted.get(&MEMORY)
        })
    }
}

fn is_users_label(key: &str) -> bool {
    !DerivedTemplate::OWN_LABELS.contains(&key)
}

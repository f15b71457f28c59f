//! Where a ceiling is stored: in the Function's `MaxScale`, or in its HPA's maximum.

use std::sync::Arc;

use super::{function_plan::Plan, settings::WriteTo};
use crate::{ledger::Snapshot, model::Hpa};

impl Plan {
    /// The only HPA that may be written for it: Fission's, for the Function's own Deployment.
    pub fn own_hpa<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Arc<Hpa>> {
        let hpa = snapshot.hpas.get(&self.deployment.as_ref()?.key)?;
        let is_own = hpa.scales_namesake() && hpa.owner.as_ref() == Some(&self.owner.uid);
        if is_own { Some(hpa) } else { None }
    }

    /// The ceiling that its replicas follow now. An HPA that Fission has yet to create will start
    /// at `MaxScale`.
    pub fn stored_ceiling(&self, snapshot: &Snapshot) -> Option<u32> {
        if self.write_to == WriteTo::Hpa
            && let Some(hpa) = self.own_hpa(snapshot)
        {
            return Some(hpa.max_replicas);
        }
        self.function.max_scale
    }

    /// Whether the policy's bound is the Function's `MaxScale`, and not its `max-scale` annotation.
    pub fn is_bounded_by_spec(&self) -> bool {
        self.write_to == WriteTo::Hpa
            && !self.policy.soft
            && self.function.max_scale.is_some()
            && self.policy.max_scale == self.function.max_scale
    }
}

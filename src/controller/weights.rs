//! Tells of each Namespace whose weight is malformed, once.

use std::collections::BTreeSet;

use autofission_core::{
    decide::Decisions, diagnostics::metadata::malformed_namespace_weight, model::HashSet,
};

#[derive(Default)]
pub struct WeightWarnings(HashSet<String>);

impl WeightWarnings {
    pub fn log_new(&mut self, decisions: &Decisions) {
        let plans = decisions.plans.all.iter();
        let namespaces: BTreeSet<_> = plans.map(|plan| &plan.function.key.namespace).collect();
        let earlier = std::mem::take(&mut self.0);
        for namespace in namespaces {
            let Some(finding) = malformed_namespace_weight(decisions, namespace) else { continue };
            if !earlier.contains(&finding.message) {
                tracing::warn!("{}", finding.message_with_commands());
            }
            self.0.insert(finding.message);
        }
    }
}

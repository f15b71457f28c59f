//! The HPA that stores one Function's ceiling, under `--write-to=hpa`.

use std::sync::Arc;

use autofission_core::{
    decide::Decisions,
    fission::annotation,
    ledger::Kind,
    model::Hpa,
    plan::{Plan, WriteTo},
};

#[derive(Default)]
pub struct HeldHpa {
    /// `None` until Fission has created it, and where ceilings are written to Functions.
    pub current: Option<Arc<Hpa>>,
    /// The ledger's record, where a dry run goes on as if it had replaced that.
    replaced: Option<Arc<Hpa>>,
}

impl HeldHpa {
    pub fn observe(&mut self, hpa: Option<&Arc<Hpa>>) {
        if let (Some(hpa), Some(replaced)) = (hpa, &self.replaced)
            && Arc::ptr_eq(hpa, replaced)
        {
            return;
        }
        self.current = hpa.cloned();
        self.replaced = None;
    }

    pub fn assume(&mut self, written: Arc<Hpa>) {
        let earlier = self.current.replace(written);
        self.replaced = self.replaced.take().or(earlier);
    }

    /// Whether it is new, or someone else has written it. Fission does that after an edit of
    /// `MaxScale`, and when its executor restarts.
    pub fn was_reset(&self, plan: &Plan) -> bool {
        let Some(hpa) = &self.current else { return false };
        let Some(calculated) = hpa.annotation(annotation::CALCULATED) else { return true };
        !plan.policy.soft && calculated.parse() != Ok(hpa.max_replicas)
    }
}

/// Why no Function's HPA can be found, although ceilings are to be written there.
pub fn hpas_out_of_reach(decisions: &Decisions) -> Option<String> {
    let plans = &decisions.plans;
    if plans.settings.write_to != WriteTo::Hpa {
        return None;
    }
    let mut needed = [Kind::Hpa, Kind::Deployment].into_iter();
    let kind = needed.find(|kind| plans.catalog.unreadable.contains(kind))?;
    Some(format!("--write-to=hpa needs the right to list {}. Grant it", kind.plural()))
}

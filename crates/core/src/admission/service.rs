//! The review of a Function's Service, which leads it to the drain. It never refuses.

use json_patch::PatchOperation;
use serde_json::Value;

use super::{
    patch::add,
    pod::{LedgerView, Patience, PodAnswer},
    wire::{Request, check_size},
};
use crate::{
    drain,
    model::{Name, PORT_NAME, RUNTIME_PORT, Route, Service, TargetPort},
};

pub struct ServiceReview {
    namespace: Name,
    route: Route,
}

impl ServiceReview {
    /// `None` unless the request writes a Function's Service.
    pub fn of(request: &Request) -> Option<Self> {
        let json = request.object?.get();
        check_size(json.as_bytes(), "Service").ok()?;
        // Not the lenient decoding, which drops nulls from lists and so would shift the patch's path.
        let Service { key, route } = serde_json::from_str(json).ok()?;
        let namespace = key.namespace.non_empty().or(request.namespace.as_ref())?.clone();
        Some(Self { namespace, route: route? })
    }

    pub fn judge(&self, view: &LedgerView, patience: Patience) -> PodAnswer {
        let unchanged = PodAnswer::Admit(Vec::new());
        if view.plans.settings.tiers.drain_image.is_none() {
            return unchanged;
        }
        let Ok(plan) = view.managed_plan(&self.route.owner, &self.namespace) else {
            // Fission makes the Service as soon as it sees a new Function.
            return if patience.has_run_out() { unchanged } else { PodAnswer::WaitForLedger };
        };
        let wanted = plan.and_then(|plan| {
            drain::wanted_target(plan.drain.as_ref()?, view.ledger.pods_of(&plan.owner))
        });
        match wanted {
            Some(target) if target != self.route.target => PodAnswer::Admit(vec![self.set(target)]),
            _ => unchanged,
        }
    }

    fn set(&self, target: TargetPort) -> PatchOperation {
        add(&["spec", "ports", &self.route.index.to_string(), "targetPort"], target.into())
    }
}

impl From<TargetPort> for Value {
    fn from(target: TargetPort) -> Self {
        match target {
            TargetPort::Number => RUNTIME_PORT.into(),
            TargetPort::Name => PORT_NAME.into(),
        }
    }
}

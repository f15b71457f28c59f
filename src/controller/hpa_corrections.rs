//! The HPAs that are to be set to their Function's `MaxScale`, which Fission will not do, or not soon.

use std::{cell::LazyCell, collections::BTreeMap, sync::Arc};

use super::hpa_patch::HpaPatch;
use autofission_core::{
    decide::{Change, Decisions},
    fission::{Function, annotation},
    model::{HashMap, Hpa, Name},
    plan::{Plan, WriteTo},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Autofission no longer holds the HPA.
    Released,
    /// Fission has not carried `MaxScale` to the HPA.
    Trailing,
}

pub struct Correction {
    pub cause: Cause,
    pub patch: HpaPatch,
}

impl Correction {
    pub fn all(decisions: &Decisions) -> Vec<Self> {
        let plans = &decisions.plans;
        let held_for = plans.settings.opt_in.held_for();
        let mut corrections = Vec::new();
        if plans.settings.write_to == WriteTo::Function {
            for plan in &plans.all {
                if let Some(hpa) = plan.own_hpa(decisions.snapshot()) {
                    corrections.extend(Self::of_opted_in(plan, hpa, &held_for));
                }
            }
        }

        let opted_out = LazyCell::new(|| opted_out_by_uid(decisions));
        for hpa in decisions.snapshot().hpas.iter() {
            if hpa.scales_namesake()
                && hpa.annotation(annotation::HELD_FOR) == Some(&held_for)
                && let Some(function) = hpa.owner.as_ref().and_then(|uid| opted_out.get(uid))
                && plans.fission.workload_namespace(&function.key.namespace) == hpa.key.namespace
            {
                corrections.extend(Self::new(Cause::Released, function, hpa, BTreeMap::new()));
            }
        }
        corrections
    }

    /// Fission compares a Function's old and new `MaxScale`, and not the HPA. So it can miss a raise
    /// that undoes a cut, and an HPA that was written once is followed both ways from then on.
    fn of_opted_in(plan: &Plan, hpa: &Arc<Hpa>, held_for: &str) -> Option<Self> {
        let function = &plan.function;
        let was_written = hpa.annotation(annotation::HELD_FOR) == Some(held_for);
        if was_written && !plan.is_enforced() {
            return Self::new(Cause::Released, function, hpa, BTreeMap::new());
        }
        let trails_a_cut = plan.is_enforced() && hpa.max_replicas > function.max_scale?;
        // Just after `--write-to=hpa`, MaxScale is still the user's bound.
        let follows = was_written && function.users_max_scale().is_none();
        if !trails_a_cut && !follows {
            return None;
        }
        let annotations = BTreeMap::from([(annotation::HELD_FOR, held_for.to_owned())]);
        Self::new(Cause::Trailing, function, hpa, annotations)
    }

    fn new(
        cause: Cause,
        function: &Arc<Function>,
        hpa: &Arc<Hpa>,
        annotations: BTreeMap<&'static str, String>,
    ) -> Option<Self> {
        let patch = HpaPatch::new(function, hpa, function.max_scale?, annotations);
        if patch.is_applied_in(hpa) { None } else { Some(Self { cause, patch }) }
    }

    pub fn change(&self) -> Change {
        let (stored, wanted) = (self.patch.base.max_replicas, self.patch.max_replicas);
        Change { stored, wanted, annotations_differ: true, ..Change::default() }
    }

    /// What it does, to follow "set" or "would set".
    pub fn describe(&self) -> String {
        let before = self.patch.base.max_replicas;
        let after = self.patch.max_replicas;
        if before == after {
            return "its HPA's annotations, since no ceiling is stored there now".to_owned();
        }
        let why = match self.cause {
            Cause::Released => "since Autofission no longer holds it",
            Cause::Trailing => "since Fission has not carried MaxScale there",
        };
        format!("its HPA's maximum from {before} to {after}, {why}")
    }
}

fn opted_out_by_uid(decisions: &Decisions) -> HashMap<&Name, &Arc<Function>> {
    let plans = &decisions.plans;
    let mut functions = HashMap::default();
    for function in plans.catalog.functions.iter() {
        if !function.terminating && !plans.settings.opt_in.includes(function) {
            functions.insert(&function.uid, function);
        }
    }
    functions
}

#[cfg(test)]
mod tests {
    use autofission_core::testing::{Edit, Scene, deployment, function, hpa, node};
    use serde_json::{Value, json};

    use super::*;

    fn hello(max_scale: u32) -> Value {
        function("hello").strategy(json!({"MaxScale": max_scale}))
    }

    fn held(maximum: u32) -> Value {
        hpa("hello", maximum).annotated("held-for", "autoscaling.fission.io/cluster-capacity=true")
    }

    fn corrections(write_to: WriteTo, function: Value, hpa: Value) -> Vec<(Cause, u32)> {
        let mut scene = Scene::of([node("a", "8"), deployment("hello", 1), function, hpa]);
        scene.settings.write_to = write_to;
        let all = Correction::all(&scene.decisions());
        all.iter().map(|correction| (correction.cause, correction.patch.max_replicas)).collect()
    }

    #[test]
    fn only_a_cut_is_carried_to_an_hpa_that_was_never_written() {
        let of = |function, hpa| corrections(WriteTo::Function, function, hpa);
        assert_eq!(of(hello(4), hpa("hello", 8)), [(Cause::Trailing, 4)]);
        assert_eq!(
            of(hello(4), hpa("hello", 8).spec(json!({"minReplicas": 6}))),
            [(Cause::Trailing, 6)]
        );
        assert_eq!(of(hello(8), hpa("hello", 4)), []);
        assert_eq!(of(hello(4).annotated("capacity-gate", "soft"), hpa("hello", 8)), []);
        let versioned = hpa("hello", 8).labelled("fission.io/function-version", "2");
        assert_eq!(of(hello(4), versioned), []);
    }

    #[test]
    fn a_written_hpa_follows_a_ceiling_up_but_not_the_users_bound() {
        let ceiling = hello(8).annotated("calculated-maxscale", "8");
        assert_eq!(corrections(WriteTo::Function, ceiling, held(4)), [(Cause::Trailing, 8)]);
        assert_eq!(corrections(WriteTo::Function, hello(500), held(4)), []);
    }

    #[test]
    fn opting_out_releases_only_what_this_installation_holds() {
        let opted_out = || hello(500).annotated("cluster-capacity", "false");
        for mode in [WriteTo::Function, WriteTo::Hpa] {
            assert_eq!(corrections(mode, opted_out(), held(4)), [(Cause::Released, 500)]);
            assert_eq!(corrections(mode, opted_out(), held(4).annotated("held-for", "team=b")), []);
            let copied = hpa("hello", 4).annotated("calculated-maxscale", "4");
            assert_eq!(corrections(mode, opted_out(), copied), []);
        }
    }
}

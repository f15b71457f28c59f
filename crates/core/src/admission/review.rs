//! What is refused, clamped and kept.

use std::{collections::BTreeMap, sync::Arc};

use super::advice;
use crate::{
    capacity::{Evaluator, Plan, Sizing, Verdict},
    fission::{Environment, Function, Refusal, annotation, describe_for_author},
    ledger::Staleness,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Mutate,
    Validate,
}

pub struct Review {
    pub new: Arc<Function>,
    pub old: Option<Arc<Function>>,
    /// Whether Fission would rebuild the Pod template.
    pub code_changed: bool,
    pub spec_changed: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub denial: Option<String>,
    pub max_scale: Option<u32>,
    /// `None` removes one.
    pub annotations: Vec<(&'static str, Option<String>)>,
    pub warnings: Vec<String>,
}

impl Answer {
    pub fn denied(message: String) -> Self {
        Self { denial: Some(message), ..Self::default() }
    }

    pub fn changes(&self) -> bool {
        self.max_scale.is_some() || !self.annotations.is_empty()
    }
}

impl Review {
    /// False for Fission's finalizer, and for a manifest that is applied again.
    pub fn is_by_user(&self) -> bool {
        fn users(function: &Function) -> impl Iterator<Item = (&String, &String)> {
            function
                .annotations
                .iter()
                .filter(|(key, _)| !annotation::WRITTEN.contains(&key.as_str()))
        }
        let (new, Some(old)) = (&self.new, &self.old) else { return true };
        self.spec_changed
            || !new.same_inputs(old)
            || new.labels != old.labels
            || !users(new).eq(users(old))
            || new.max_scale.is_some_and(|value| Some(value) != old.max_scale)
    }

    /// `environment` is that of the new Function.
    pub fn judge(
        &self,
        route: Route,
        evaluator: &Evaluator,
        environment: Option<Arc<Environment>>,
    ) -> Answer {
        let (plans, new, old) = (&evaluator.plans, &self.new, self.old.as_ref());
        let opt_in = &plans.settings.opt_in;
        let both = || old.into_iter().chain([new]);
        // On a create the API server drops a deletion timestamp, so only a stored one counts.
        if old.is_some_and(|_| both().any(|f| f.terminating))
            || both().all(|f| opt_in.value_of(f).is_none())
        {
            return Answer::default();
        }
        let plan = plans.plan(new.clone(), environment);
        let by_user = self.is_by_user();
        let warnings = if by_user { advice::on_review(self, &plan, opt_in) } else { Vec::new() };
        let mut answer = Answer { warnings, ..Answer::default() };
        if !opt_in.includes(new) {
            return answer;
        }

        let before = old.filter(|old| opt_in.includes(old)).map(|old| {
            let same = old.environment_key() == new.environment_key();
            let environment =
                if same { plan.environment.clone() } else { plans.environment_of(old) };
            plans.plan(old.clone(), environment)
        });
        let plan = without_doubtful_refusals(plan, evaluator);
        let faulty: Vec<_> =
            before.iter().flat_map(|old| &old.refusals).map(Refusal::field).collect();
        let worse = plan.refusals.iter().any(|refusal| !faulty.contains(&refusal.field()));
        // The CRD's own rules run between the routes, and fail obscurely on these.
        let unpatchable = new.executor != "newdeploy";
        let causes = || describe_for_author(&plan.refusals);
        if worse && (route == Route::Validate || unpatchable) {
            return Answer::denied(format!(
                "Autofission cannot manage this Function: {}",
                causes()
            ));
        }
        if by_user && !worse && !plan.refusals.is_empty() {
            answer
                .warnings
                .push(format!("Autofission does not manage this Function: {}", causes()));
        }
        if route == Route::Mutate && !unpatchable {
            let verdict = (by_user || new.max_scale.is_none()).then(|| evaluator.verdict(&plan));
            let sizing = verdict.as_ref().and_then(Verdict::sizing);
            let stored = scale(&plan, before.as_ref(), sizing);
            if let Some(verdict) = verdict.as_ref().filter(|_| by_user) {
                answer.warnings.extend(advice::on_scale(&plan, before.as_ref(), verdict, stored));
            }
            answer.max_scale = Some(stored).filter(|stored| Some(*stored) != new.max_scale);
            answer.annotations = annotations(&plan, before.as_ref(), sizing, stored);
        }
        answer
    }
}

/// A request may come from a LimitRange or from Fission's patch, so nothing is known to lack one
/// until those have been read.
fn without_doubtful_refusals(mut plan: Plan, evaluator: &Evaluator) -> Plan {
    if matches!(evaluator.snapshot().staleness, Some(Staleness::Unsynced(_))) {
        plan.refusals
            .retain(|r| !matches!(r, Refusal::NoRequest { .. } | Refusal::ZeroRequest { .. }));
    }
    plan
}

/// Whether the stored `MaxScale` is Autofission's.
pub(super) fn is_managed(stored: &Plan) -> bool {
    let calculated = stored.function.annotation(annotation::CALCULATED).is_some();
    !stored.policy.soft && (stored.refusals.is_empty() || calculated)
}

/// The `MaxScale` to store. `before` is the old Function, if it had opted in.
fn scale(plan: &Plan, before: Option<&Plan>, sizing: Option<&Sizing>) -> u32 {
    let (function, policy) = (&plan.function, &plan.policy);
    let (submitted, ceiling) = (function.max_scale, sizing.map(|sizing| sizing.ceiling));
    let stored = before.and_then(|old| old.function.max_scale);
    if policy.soft {
        return submitted.unwrap_or_else(|| stored.or(ceiling).unwrap_or(0).max(function.floor()));
    }
    let value = match before {
        Some(old) if ceiling.is_some() && !old.function.same_inputs(function) => ceiling,
        Some(old) if is_managed(old) => stored.or(ceiling).or(submitted),
        _ => [submitted, ceiling].into_iter().flatten().min().or(stored),
    };
    policy.bound(function, value.unwrap_or(0))
}

/// The changes that leave Autofission's annotations as they were, or as this review calculated them.
fn annotations(
    plan: &Plan,
    before: Option<&Plan>,
    sizing: Option<&Sizing>,
    stored: u32,
) -> Vec<(&'static str, Option<String>)> {
    let function = &plan.function;
    // Nothing is lost by leaving a new Function to the reconciler, so it is stored as it was sent.
    let untouched = function.max_scale == Some(stored);
    if before.is_none() && untouched && function.annotation(annotation::PREVIOUS).is_none() {
        return Vec::new();
    }
    let source = before.map_or(function, |old| &old.function);
    let kept = |key| Some((key, source.annotation(key)?.to_owned()));
    let mut wanted: BTreeMap<_, _> = annotation::WRITTEN.into_iter().filter_map(kept).collect();
    let begins = !plan.policy.soft && !before.is_some_and(is_managed);
    if let Some(value) = function.users_max_scale().filter(|_| begins && plan.refusals.is_empty()) {
        wanted.insert(annotation::PREVIOUS, value.to_string());
    }
    let recalculated = before.is_none_or(|old| !old.function.same_inputs(function));
    // Below the ceiling they are left to the reconciler, which knows a new Function by their absence.
    if let Some(sizing) =
        sizing.filter(|s| recalculated && (s.ceiling == stored || plan.policy.soft))
    {
        wanted.extend(sizing.annotations());
    }
    let changes = annotation::WRITTEN.into_iter().map(|key| (key, wanted.remove(key)));
    changes.filter(|(key, value)| function.annotation(key) != value.as_deref()).collect()
}

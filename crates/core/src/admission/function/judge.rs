//! The order of the rules, and what is refused.

use std::sync::Arc;

use super::{answer::Answer, max_scale, review::FunctionReview, warnings};
use crate::{
    decide::{Decisions, Verdict},
    diagnostics::{Audience, spec},
    fission::{Environment, OptIn, Refusal, Restoration, annotation},
    ledger::Staleness,
    plan::{Plan, Plans, WriteTo},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Mutate,
    Validate,
}

impl FunctionReview {
    /// `environment` is that of the new Function. With `watch_down`, the ledger may be behind.
    pub fn judge(
        &self,
        route: Route,
        decisions: &Decisions,
        environment: Option<Arc<Environment>>,
        watch_down: bool,
    ) -> Answer {
        let plans = &decisions.plans;
        let opt_in = &plans.settings.opt_in;
        let mut answer = Answer::default();
        if self.is_terminating() || !self.has_opt_in_key(opt_in) {
            return answer;
        }
        let mut plan = plans.plan(self.new.clone(), environment);
        let by_user = self.is_by_user();
        if by_user {
            answer.warnings = warnings::about_request(self, &plan, opt_in);
        }
        if !opt_in.includes(&self.new) {
            if route == Route::Mutate && plan.write_to == WriteTo::Function {
                self.restore(opt_in, &mut answer);
            }
            return answer;
        }

        let old_plan = self.old_plan(plans, &plan);
        let old_plan = old_plan.as_ref();
        drop_doubtful_refusals(&mut plan, decisions);
        let patchable = self.new.executor == "newdeploy";
        if let Some(refused) = spec::refused(&plan, Audience::Author) {
            let causes = refused.message;
            if has_new_fault(&plan, old_plan) {
                // The CRD's own rules run between the routes, and fail obscurely on other executors.
                if route == Route::Validate || !patchable {
                    let denial = format!("Autofission cannot manage this Function: {causes}");
                    return Answer::denied(denial);
                }
            } else if by_user {
                answer
                    .warnings
                    .push(format!("Autofission does not manage this Function: {causes}"));
            }
        }
        if route == Route::Validate || !patchable {
            return answer;
        }

        let may_mutate = plan.write_to == WriteTo::Function;
        let needs_verdict = by_user || (may_mutate && self.new.max_scale.is_none());
        let verdict = needs_verdict.then(|| decisions.verdict_for_review(&plan));
        let sizing = verdict.as_ref().and_then(Verdict::sizing);
        let mut stored = self.new.max_scale.unwrap_or(0);
        if may_mutate {
            let lowest = max_scale::lowest(self, old_plan, sizing, watch_down);
            stored = max_scale::to_store(&plan, old_plan, sizing, lowest);
            if self.new.max_scale != Some(stored) {
                answer.max_scale = Some(stored);
            }
            answer.annotations =
                max_scale::annotation_changes(&plan, old_plan, sizing, stored, opt_in);
        }
        if by_user && let Some(verdict) = &verdict {
            answer.warnings.extend(warnings::about_replaced_value(&plan, old_plan, sizing, stored));
            answer.warnings.extend(warnings::about_scaling(&plan, old_plan));
            answer.warnings.extend(warnings::about_verdict(&plan, verdict, stored));
            // Until the ledger has been read, every class seems to be missing.
            if !is_unsynced(decisions) {
                answer.warnings.extend(warnings::about_tiers(&plan, plans, old_plan.is_none()));
            }
        }
        answer
    }

    /// If this update opts it out. Another installation may have taken it over in the same update.
    fn restore(&self, opt_in: &OptIn, answer: &mut Answer) {
        let new = &self.new;
        let Some(old) = self.old.as_ref().filter(|old| opt_in.includes(old)) else { return };
        if opt_in.is_signed_by_another(new) {
            return;
        }
        let written = annotation::WRITTEN.into_iter().filter(|key| new.annotation(key).is_some());
        answer.annotations = written.map(|key| (key, None)).collect();
        if new.max_scale == old.max_scale
            && new.executor == old.executor
            && let Some(own) = Restoration::of(old).and_then(|restoration| restoration.max_scale)
        {
            let own = own.max(new.floor());
            answer.max_scale = Some(own);
            answer.warnings.push(format!("MaxScale returns to its own {own}"));
        }
    }

    /// With any value, before or after the request.
    fn has_opt_in_key(&self, opt_in: &OptIn) -> bool {
        opt_in.value_of(&self.new).is_some()
            || self.old.as_ref().is_some_and(|old| opt_in.value_of(old).is_some())
    }

    /// `None` on a create, and where this update opts the Function in.
    fn old_plan(&self, plans: &Plans, new_plan: &Plan) -> Option<Plan> {
        let old = self.old.as_ref().filter(|old| plans.settings.opt_in.includes(old))?;
        // The new plan's may have been read live, and so be newer than the ledger's.
        let environment = if old.environment_key() == self.new.environment_key() {
            new_plan.environment.clone()
        } else {
            plans.environment_of(old)
        };
        Some(plans.plan(old.clone(), environment))
    }
}

/// A request may come from a LimitRange or from Fission's patch, so nothing is known to lack one
/// until those have been read.
fn drop_doubtful_refusals(plan: &mut Plan, decisions: &Decisions) {
    if is_unsynced(decisions) {
        plan.refusals.retain(|refusal| {
            !matches!(refusal, Refusal::NoRequest { .. } | Refusal::ZeroRequest { .. })
        });
    }
}

fn is_unsynced(decisions: &Decisions) -> bool {
    matches!(decisions.snapshot().staleness, Some(Staleness::Unsynced(_)))
}

/// Whether a field is at fault that was not before.
fn has_new_fault(plan: &Plan, old_plan: Option<&Plan>) -> bool {
    let old_refusals = old_plan.iter().flat_map(|old| &old.refusals);
    let old_fields: Vec<_> = old_refusals.map(Refusal::field).collect();
    plan.refusals.iter().any(|refusal| !old_fields.contains(&refusal.field()))
}

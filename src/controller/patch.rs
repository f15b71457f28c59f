//! What is written for one Function: to it, or to its HPA.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{cuts::DueCuts, hpa_patch::HpaPatch, premises::Premise};
use autofission_core::{
    decide::{Marks, Sizing},
    diagnostics::room,
    fission::{Function, OptIn, annotation},
    model::{Hpa, Key, Name},
    plan::{Limit, Plan},
    reclaim::ClaimId,
};

pub struct Patch {
    /// The version that it applies to.
    pub base: Arc<Function>,
    /// `None` leaves it to the user.
    pub max_scale: Option<u32>,
    annotations: BTreeMap<&'static str, String>,
    /// As the Function's namespace may be told it.
    limit_name: String,
    pub cuts: DueCuts,
    /// To confirm before anything is sent.
    pub premises: Vec<Premise>,
    /// To send first.
    pub marks: Option<Marks>,
    /// To send in place of a patch of the Function.
    pub hpa: Option<HpaPatch>,
}

impl Patch {
    /// `written` are the cuts of the last write.
    pub fn new(stored: &Arc<Function>, plan: &Plan, sizing: &Sizing, written: &DueCuts) -> Self {
        Self {
            base: stored.clone(),
            max_scale: (!plan.policy.soft).then_some(sizing.due.replicas),
            annotations: BTreeMap::from(sizing.annotations(&sizing.due)),
            limit_name: room::limit_name(plan, &sizing.due.limited_by),
            cuts: DueCuts::new(sizing, written),
            premises: Vec::new(),
            marks: None,
            hpa: None,
        }
    }

    /// Sends the ceiling and the annotations there instead. Under a soft gate the HPA gets `MaxScale`.
    pub fn redirect_to(&mut self, hpa: &Arc<Hpa>, opt_in: &OptIn) {
        if self.max_scale.is_some_and(|ceiling| ceiling < hpa.min_replicas) {
            self.limit_name = Limit::MinScale.to_string();
            self.annotations.insert(annotation::CALCULATED, hpa.min_replicas.to_string());
            self.annotations.insert(annotation::LIMITED_BY, self.limit_name.clone());
        }
        self.annotations.insert(annotation::HELD_FOR, opt_in.held_for());
        let maximum = self.max_scale.or(self.base.max_scale).unwrap_or(hpa.max_replicas);
        let patch = HpaPatch::new(&self.base, hpa, maximum, self.annotations.clone());
        if self.max_scale.is_some() {
            self.max_scale = Some(patch.max_replicas);
        }
        self.hpa = Some(patch);
    }

    /// The value that it replaces.
    pub fn stored(&self) -> Option<u32> {
        match &self.hpa {
            Some(patch) => Some(patch.base.max_replicas),
            None => self.base.max_scale,
        }
    }

    pub fn changes_nothing(&self) -> bool {
        match &self.hpa {
            Some(patch) => patch.is_applied_in(&patch.base),
            None => self.is_applied_in(&self.base),
        }
    }

    /// For the first patch under a hard gate after a soft one. The stored value was the user's,
    /// even where it equals the advice.
    pub fn record_previous_max_scale(&mut self) {
        if let Some(stored) = self.base.max_scale {
            self.annotations.insert(annotation::PREVIOUS, stored.to_string());
        }
    }

    pub fn sign(&mut self, opt_in: &OptIn) {
        self.annotations
            .extend(opt_in.signature(&self.base).map(|value| (annotation::MANAGED_FOR, value)));
    }

    pub fn key(&self) -> &Key {
        &self.base.key
    }

    pub fn is_applied_in(&self, function: &Function) -> bool {
        self.max_scale.is_none_or(|value| function.max_scale == Some(value))
            && self.annotations.iter().all(|(key, value)| function.annotation(key) == Some(value))
    }

    /// The Function as this patch would leave it.
    pub fn applied(&self) -> Function {
        let mut function = Function::clone(&self.base);
        function.max_scale = self.max_scale.or(function.max_scale);
        for (key, value) in &self.annotations {
            function.annotations.insert((*key).to_owned(), value.clone());
        }
        function
    }

    /// The version makes it fail rather than undo or precede another's write.
    pub fn body(&self) -> Value {
        let base = &self.base;
        let mut metadata =
            json!({"resourceVersion": base.resource_version, "annotations": self.annotations});
        let Some(value) = self.max_scale else { return json!({"metadata": metadata}) };
        if base.users_max_scale().is_some() && !self.annotations.contains_key(annotation::PREVIOUS)
        {
            metadata["annotations"][annotation::PREVIOUS] = base.own_max_scale().to_string().into();
        }
        json!({"metadata": metadata, "spec": {"InvokeStrategy": {"ExecutionStrategy": {"MaxScale": value}}}})
    }

    pub fn changes_scale(&self) -> bool {
        self.max_scale.is_some() && self.max_scale != self.stored()
    }

    /// The replicas that it ends, by claim.
    pub fn given_up(&self) -> Vec<(&ClaimId, u32)> {
        let Some(level) = self.max_scale else { return Vec::new() };
        self.cuts.given_up(self.stored(), level)
    }

    /// What it does, to follow "set" or "would set". With a `reader`, it names no object of another
    /// namespace.
    pub fn describe(&self, reader: Option<&Name>) -> String {
        let of = |key| self.annotations.get(key).map_or("", String::as_str);
        let ceiling = of(annotation::CALCULATED);
        let limit = if reader.is_some() { &self.limit_name } else { of(annotation::LIMITED_BY) };
        if !self.changes_scale() {
            return format!("the annotations to a ceiling of {ceiling}, limited by {limit}");
        }
        let field = if self.hpa.is_some() { "its HPA's maximum" } else { "MaxScale" };
        let change = match self.stored() {
            Some(stored) => format!("{field} from {stored} to {ceiling}, limited by {limit}"),
            None => format!("{field} to {ceiling}, limited by {limit}"),
        };
        match self.max_scale.and_then(|level| self.cuts.describe(level, reader)) {
            Some(served) => format!("{change}. {served}"),
            None => change,
        }
    }
}

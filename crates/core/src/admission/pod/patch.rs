//! The changes that put a Pod in its tier. None is made twice, and none makes a valid Pod invalid.

use json_patch::PatchOperation;
use serde_json::json;

use super::{
    base_admissions::BASE_DELETION_COST,
    ending::{self, Ending},
    review::PodReview,
};
use crate::{
    admission::patch::{add, remove},
    ledger::Catalog,
    model::{DELETION_COST, Requirement, TIER_LABEL, Tier},
    plan::{ClassChange, TierSettings},
};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
/// The API server's limit on all keys and values together.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub(super) struct PodPatch<'a> {
    pod: &'a PodReview,
    settings: &'a TierSettings,
    catalog: &'a Catalog,
    operations: Vec<PatchOperation>,
}

impl<'a> PodPatch<'a> {
    pub fn new(pod: &'a PodReview, settings: &'a TierSettings, catalog: &'a Catalog) -> Self {
        Self { pod, settings, catalog, operations: Vec::new() }
    }

    pub fn into_operations(self) -> Vec<PatchOperation> {
        self.operations
    }

    pub fn set_tier_label(&mut self, tier: Tier) {
        if Tier::from_labels(&self.pod.metadata.labels) != Some(tier) {
            self.operations.push(add(&["metadata", "labels", TIER_LABEL], tier.name().into()));
        }
    }

    pub fn remove_tier_label(&mut self) {
        if self.pod.metadata.labels.find(TIER_LABEL).is_some() {
            self.operations.push(remove(&["metadata", "labels", TIER_LABEL]));
        }
    }

    pub fn leave_runtime_class(&mut self) {
        let arrived_in = &self.pod.spec.priority_class_name;
        self.set_class(&self.settings.class_unless_surplus(arrived_in, self.catalog));
    }

    pub fn make_base(&mut self, deletion_cost: i32) {
        self.annotate(DELETION_COST, &deletion_cost.to_string());
        self.leave_runtime_class();
    }

    pub fn make_surplus(&mut self, may_burst: bool) {
        let arrived_in = &self.pod.spec.priority_class_name;
        self.set_class(&self.settings.class_for_surplus(arrived_in, may_burst, self.catalog));
        // A scale-down would end a base replica in its place.
        if self.pod.deletion_cost().is_some_and(|cost| cost >= BASE_DELETION_COST) {
            self.operations.push(remove(&["metadata", "annotations", DELETION_COST]));
        }
        self.annotate(SAFE_TO_EVICT, "true");
        if let Some(selector) = &self.settings.surplus_node_selector {
            self.require_nodes(&selector.match_expressions);
        }
    }

    pub fn set_ending(&mut self, grace_seconds: i64, ending: Ending) {
        self.operations.extend(ending::operations(&self.pod.spec, grace_seconds, ending));
    }

    /// The Priority plugin has run before any webhook, so what it would fill in is set here.
    fn set_class(&mut self, change: &ClassChange) {
        let Ok(Some(class)) = change else { return };
        let spec = &self.pod.spec;
        let policy = if class.preempts() { "PreemptLowerPriority" } else { "Never" };
        if spec.priority_class_name == *class.key.name
            && spec.priority == Some(class.value)
            && spec.preemption_policy == policy
        {
            return;
        }
        self.operations.extend([
            add(&["spec", "priorityClassName"], json!(class.key.name)),
            add(&["spec", "priority"], class.value.into()),
            add(&["spec", "preemptionPolicy"], policy.into()),
        ]);
    }

    /// For one annotation per Pod.
    fn annotate(&mut self, key: &str, value: &str) {
        let Some(annotations) = &self.pod.metadata.annotations else {
            self.operations.push(add(&["metadata", "annotations"], json!({key: value})));
            return;
        };
        let others = annotations.iter().filter(|(other, _)| *other != key);
        let bytes: usize = others.map(|(key, value)| key.len() + value.len()).sum();
        let fits = bytes + key.len() + value.len() <= MAX_ANNOTATION_BYTES;
        if fits && self.pod.annotation(key) != Some(value) {
            self.operations.push(add(&["metadata", "annotations", key], value.into()));
        }
    }

    /// Terms are alternatives, so each must have the requirements.
    fn require_nodes(&mut self, requirements: &[Requirement]) {
        let only_term = json!({"nodeSelectorTerms": [{"matchExpressions": requirements}]});
        let Some(affinity) = &self.pod.spec.affinity else {
            let affinity = json!({"nodeAffinity": {REQUIRED: only_term}});
            return self.operations.push(add(&["spec", "affinity"], affinity));
        };
        let Some(node_affinity) = &affinity.node_affinity else {
            let node_affinity = json!({REQUIRED: only_term});
            return self.operations.push(add(&["spec", "affinity", "nodeAffinity"], node_affinity));
        };
        let path = ["spec", "affinity", "nodeAffinity", REQUIRED];
        let Some(required) = &node_affinity.required else {
            return self.operations.push(add(&path, only_term));
        };
        for (index, term) in required.node_selector_terms.iter().enumerate() {
            let present = &term.match_expressions;
            // An empty term matches no node, and must not begin to.
            if present.is_empty() && term.match_fields.is_empty() {
                continue;
            }
            let index = index.to_string();
            let list = [&path[..], &["nodeSelectorTerms", &index, "matchExpressions"]].concat();
            if present.is_empty() {
                self.operations.push(add(&list, json!(requirements)));
                continue;
            }
            let end_of_list = [&list[..], &["-"]].concat();
            for requirement in requirements.iter().filter(|each| !present.contains(each)) {
                self.operations.push(add(&end_of_list, json!(requirement)));
            }
        }
    }
}

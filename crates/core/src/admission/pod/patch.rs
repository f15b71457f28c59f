//! The changes that put a Pod in its tier. None is made twice, and none makes a valid Pod invalid.

use std::collections::BTreeMap;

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
    model::{DELETION_COST, Operator, Requirement, TIER_LABEL, Tier},
    plan::{ClassChange, TierSettings},
    scheduling::filters::node_os::{OS_LABEL, WINDOWS},
};

pub(super) const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SCALE_UP_DELAY: &str = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
/// The API server's limit on all keys and values together.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub(super) struct PodPatch<'a> {
    pod: &'a PodReview,
    settings: &'a TierSettings,
    catalog: &'a Catalog,
    operations: Vec<PatchOperation>,
    /// As the operations leave them.
    annotations: Option<BTreeMap<String, String>>,
}

impl<'a> PodPatch<'a> {
    pub fn new(pod: &'a PodReview, settings: &'a TierSettings, catalog: &'a Catalog) -> Self {
        let annotations = pod.metadata.annotations.clone();
        Self { pod, settings, catalog, operations: Vec::new(), annotations }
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
        let priority = self.pod.spec.priority.unwrap_or(0);
        self.set_class(&self.settings.class_for_surplus(priority, may_burst, self.catalog));
        // A scale-down would end a base replica in its place.
        if self.pod.deletion_cost().is_some_and(|cost| cost >= BASE_DELETION_COST) {
            self.operations.push(remove(&["metadata", "annotations", DELETION_COST]));
        }
        self.annotate(SAFE_TO_EVICT, "true");
        let not = |key: &str, value: &str| Requirement {
            key: key.into(),
            operator: Operator::NotIn,
            values: vec![value.into()],
        };
        let mut labels = vec![not(OS_LABEL, WINDOWS)];
        let selector = self.settings.surplus_node_selector.iter();
        labels.extend(selector.flat_map(|selector| selector.match_expressions.clone()));
        let mut fields = Vec::new();
        if !may_burst {
            // Some releases of Cluster Autoscaler ignore their cutoff, and Karpenter has none. But it
            // buys no node for a Pod that has `matchFields`.
            self.annotate(SCALE_UP_DELAY, "8760h");
            fields.push(not("metadata.name", "autofission.invalid"));
        }
        self.require_nodes(&labels, &fields);
    }

    /// By default the scheduler spreads a ReplicaSet's Pods by their number, which fills small nodes to
    /// the brim. A constraint that selects no Pod turns that off. It then picks the node that stays
    /// emptiest, so each keeps its `min-free`.
    pub fn prefer_emptiest_node(&mut self) {
        if self.pod.slim_spec.topology_spread_constraints.is_empty() {
            let constraint = json!({"topologyKey": OS_LABEL, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"});
            self.operations.push(add(&["spec", "topologySpreadConstraints"], json!([constraint])));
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

    pub fn annotate(&mut self, key: &str, value: &str) {
        let annotations = self.annotations.get_or_insert_with(|| {
            self.operations.push(add(&["metadata", "annotations"], json!({})));
            BTreeMap::new()
        });
        let others = annotations.iter().filter(|(other, _)| *other != key);
        let bytes: usize = others.map(|(key, value)| key.len() + value.len()).sum();
        let fits = bytes + key.len() + value.len() <= MAX_ANNOTATION_BYTES;
        if fits && annotations.insert(key.to_owned(), value.to_owned()).as_deref() != Some(value) {
            self.operations.push(add(&["metadata", "annotations", key], value.into()));
        }
    }

    /// Terms are alternatives, so each must have the requirements.
    fn require_nodes(&mut self, labels: &[Requirement], fields: &[Requirement]) {
        let only_term =
            json!({"nodeSelectorTerms": [{"matchExpressions": labels, "matchFields": fields}]});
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
            // An empty term matches no node, and must not begin to.
            if term.match_expressions.is_empty() && term.match_fields.is_empty() {
                continue;
            }
            let index = index.to_string();
            for (name, present, wanted) in [
                ("matchExpressions", &term.match_expressions, labels),
                ("matchFields", &term.match_fields, fields),
            ] {
                let missing: Vec<_> =
                    wanted.iter().filter(|each| !present.contains(each)).collect();
                if !missing.is_empty() {
                    let list = [&path[..], &["nodeSelectorTerms", &index, name]].concat();
                    let all: Vec<_> = present.iter().chain(missing).collect();
                    self.operations.push(add(&list, json!(all)));
                }
            }
        }
    }
}

//! The slim Pod: a few fields of its own, and a `PodInfo` that it shares with its siblings.

use serde::Deserialize;

use super::{
    affinity::Affinity,
    collections::Shared,
    drain::DRAIN_CONTAINER,
    lifecycle::ContainerState,
    meta::{Key, Labels, Meta, OwnerKind, OwnerReference, WorkloadRef},
    name::{Name, PODS},
    non_zero::unstated_requests,
    placement::Placement,
    pod_spec::PodSpec,
    resources::{Amounts, Requirements, Resources, Side},
    tier::Tier,
};

/// It fills its allocation exactly: one more byte costs 16 for each Pod of the cluster.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Pod {
    pub key: Key,
    pub node: Option<Name>,
    pub nominated: Option<Name>,
    /// Seconds since the epoch.
    pub created: u32,
    /// Orders the Pods of one second that the scheduler has not tried yet. It is 0 for the others,
    /// or each update of a status would change the ledger.
    pub arrival: u32,
    pub terminating: bool,
    /// Whether its controller would replace it on another node.
    pub movable: bool,
    pub queue: SchedulingState,
    /// Unless its `preemptionPolicy` is `Never`.
    pub preempts: bool,
    pub deletion_cost: i32,
    /// The `functionUid` that it carries.
    pub owner: Option<Name>,
    pub info: Shared<PodInfo>,
}

/// What the scheduler has made of a Pod.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SchedulingState {
    Open,
    Gated,
    Unschedulable,
    /// It is bound and Ready. Only a Function's Pod is told apart so.
    Ready,
    /// It is bound, and has been chosen to make room for another.
    Preempted,
    /// It has succeeded or failed, and holds no room.
    Finished,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PodInfo {
    pub namespace: Name,
    pub labels: Labels,
    pub priority: i32,
    pub usage: Shared<PodUsage>,
    pub placement: Shared<Placement>,
    pub workload: Option<WorkloadRef>,
    /// As its label says. This and the fields below are kept for Functions' Pods only.
    pub tier: Option<Tier>,
    pub replica_set: Option<Shared<OwnerReference>>,
    /// To find what was injected.
    pub spec: Option<Shared<PodSpec>>,
    /// Whether it may differ from what admission made of it, as after a resize in place.
    pub edited: bool,
    /// Why its drain cannot run, in the kubelet's words.
    pub drain_failure: Option<Name>,
    /// The refusal for which the Pod webhook left it unchanged.
    pub refusal: Option<Name>,
}

/// What a Pod costs a node and a quota.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PodUsage {
    /// Includes one Pod slot.
    pub amounts: Amounts,
    pub effective: Requirements,
    /// The CPU and memory that scores add for its containers without a request.
    pub unstated: [i64; 2],
    pub priority_class: Name,
    pub best_effort: bool,
    pub has_deadline: bool,
    pub crosses_namespaces: bool,
}

impl PodUsage {
    pub fn new(spec: &PodSpec, effective: Requirements) -> Self {
        let mut amounts = effective.requests.amounts();
        amounts.set(&PODS, 1);
        Self {
            amounts,
            effective,
            unstated: unstated_requests(spec),
            priority_class: spec.priority_class_name.clone(),
            best_effort: spec.is_best_effort(),
            has_deadline: spec.active_deadline_seconds.is_some(),
            crosses_namespaces: spec.affinity.as_ref().is_some_and(Affinity::crosses_namespaces),
        }
    }
}

impl PodInfo {
    pub fn new(namespace: Name, labels: Labels, spec: &PodSpec) -> Self {
        Self {
            priority: spec.priority.unwrap_or(0),
            usage: Shared::new(PodUsage::new(spec, spec.effective_requirements())),
            placement: Shared::new(Placement::new(&namespace, &labels, spec)),
            workload: None,
            tier: None,
            replica_set: None,
            spec: None,
            edited: false,
            drain_failure: None,
            refusal: None,
            namespace,
            labels,
        }
    }

    /// The name of its controller, if the scheduler spreads the Pods of that kind by default.
    pub fn spreading_controller(&self) -> Option<&Name> {
        let workload = self.workload.as_ref()?;
        match workload.kind {
            OwnerKind::ReplicaSet | OwnerKind::ReplicationController | OwnerKind::StatefulSet => {
                Some(&workload.name)
            }
            _ => None,
        }
    }
}

/// The uid of the Function whose `MaxScale` governs an object with these labels. A pool's Pods and
/// those of a frozen FunctionVersion carry the uid too, but do not follow `MaxScale`.
pub fn owner(labels: &Labels) -> Option<Name> {
    let uid = labels.find("functionUid")?.non_empty()?;
    let pooled = labels.find("executorType").is_some_and(|executor| executor == "poolmgr");
    let versioned = labels.find("fission.io/function-version").is_some();
    if pooled || versioned { None } else { Some(uid.clone()) }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: PodSpec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Name,
    nominated_node_name: Name,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    /// This and the next are for the Pod as a whole, from 1.35.
    resources: Option<Requirements>,
    allocated_resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: ConditionType,
    status: ConditionStatus,
    reason: Reason,
}

#[derive(Default, PartialEq, Deserialize)]
enum ConditionStatus {
    True,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, PartialEq, Deserialize)]
enum ConditionType {
    Ready,
    PodScheduled,
    PodResizePending,
    DisruptionTarget,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, PartialEq, Deserialize)]
enum Reason {
    Unschedulable,
    Infeasible,
    PreemptionByScheduler,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: Name,
    state: ContainerState,
    restart_count: i32,
    resources: Option<Requirements>,
    allocated_resources: Resources,
}

impl Status {
    fn has_condition(&self, r#type: &ConditionType, reason: &Reason) -> bool {
        self.conditions
            .iter()
            .any(|condition| condition.r#type == *r#type && condition.reason == *reason)
    }

    fn is_ready(&self) -> bool {
        let mut conditions = self.conditions.iter();
        conditions
            .any(|each| each.r#type == ConditionType::Ready && each.status == ConditionStatus::True)
    }

    fn drain_failure(&self) -> Option<Name> {
        let drain = self.container_statuses.iter().find(|status| status.name == DRAIN_CONTAINER)?;
        drain.state.failure(drain.restart_count)
    }

    /// Raises the spec to what the Pod holds. Returns whether it holds other than it asks for.
    fn apply_resize(&self, spec: &mut PodSpec) -> bool {
        let infeasible = self.has_condition(&ConditionType::PodResizePending, &Reason::Infeasible);
        let mut changed = false;
        let sidecars = spec.init_containers.iter_mut().filter(|container| container.is_sidecar());
        for container in spec.containers.iter_mut().chain(sidecars) {
            let mut statuses = self.container_statuses.iter().chain(&self.init_container_statuses);
            if let Some(status) = statuses.find(|status| status.name == container.name)
                && let Some(actual) = &status.resources
            {
                let allocated = &status.allocated_resources;
                changed |= raise_to_held(&mut container.resources, actual, allocated, infeasible);
            }
        }
        if let Some(actual) = &self.resources
            && !spec.resources.requests.is_empty()
        {
            let allocated = &self.allocated_resources;
            let mut held = spec.resources.clone();
            raise_to_held(&mut held, actual, allocated, infeasible);
            // The status also sums up the resources that only containers state.
            for side in Side::BOTH {
                for (resource, quantity) in held.side(side).iter() {
                    if let Some(stated) = spec.resources.side(side).get(resource) {
                        changed |= stated != quantity;
                        spec.resources.side_mut(side).set(resource, quantity);
                    }
                }
            }
        }
        changed
    }
}

/// A resize in place holds the most of what is wanted, was granted and is in effect. Returns
/// whether that is other than what is wanted.
fn raise_to_held(
    wanted: &mut Requirements,
    actual: &Requirements,
    allocated: &Resources,
    infeasible: bool,
) -> bool {
    if infeasible {
        *wanted = Requirements::default();
    }
    let mut held = actual.requests.iter().chain(allocated.iter());
    let holds_more =
        held.any(|(resource, quantity)| wanted.requests.get(resource) < Some(quantity));
    wanted.requests.raise(&actual.requests);
    wanted.requests.raise(allocated);
    wanted.limits.raise(&actual.limits);
    holds_more
}

impl From<Wire> for Pod {
    fn from(Wire { metadata, mut spec, status }: Wire) -> Self {
        let key = metadata.key();
        let movable = metadata.is_movable();
        let owner = owner(&metadata.labels);
        // Taken out of the spec, so that siblings on different nodes share a `PodInfo`.
        let node = std::mem::take(&mut spec.node_name).non_empty().cloned();
        // The Pod of a manifest has no claims yet.
        if node.is_none() && metadata.creation_timestamp.is_some() {
            spec.volumes.name_ephemeral_claims(&key.name);
        }
        // A stored Pod has these defaults already; one from a manifest does not.
        for container in spec.all_containers_mut() {
            container.resources.requests.fill(&container.resources.limits);
        }
        let is_resizing = status.apply_resize(&mut spec);
        let spec = spec.within_limits();
        let queue = if matches!(&*status.phase, "Succeeded" | "Failed") {
            SchedulingState::Finished
        } else if !spec.scheduling_gates.is_empty() || (spec.oversized && node.is_none()) {
            // Without its rules a Pod would seem to fit anywhere, so it gets no room until it is bound.
            SchedulingState::Gated
        } else if status.has_condition(&ConditionType::PodScheduled, &Reason::Unschedulable) {
            SchedulingState::Unschedulable
        } else if status
            .has_condition(&ConditionType::DisruptionTarget, &Reason::PreemptionByScheduler)
        {
            SchedulingState::Preempted
        } else if owner.is_some() && node.is_some() && status.is_ready() {
            SchedulingState::Ready
        } else {
            SchedulingState::Open
        };
        let is_untried = node.is_none() && queue == SchedulingState::Open;
        let arrival = if is_untried { metadata.revision() } else { 0 };
        let preempts = spec.preemption_policy != "Never";
        let refusal = metadata.refusal();
        let deletion_cost = metadata.deletion_cost();
        let replica_set = metadata.replica_set().cloned();
        let workload = metadata.workload();
        let mut info = PodInfo::new(metadata.namespace, metadata.labels, &spec);
        info.workload = workload;
        if owner.is_some() {
            info.tier = Tier::from_labels(&info.labels);
            info.replica_set = replica_set.map(Shared::new);
            info.spec = Some(Shared::new(spec));
            info.edited = is_resizing || metadata.generation > 1;
            info.drain_failure = status.drain_failure();
            info.refusal = refusal;
        }
        let nominated =
            if node.is_none() { status.nominated_node_name.non_empty().cloned() } else { None };
        let created = metadata.creation_timestamp.map_or(0, jiff::Timestamp::as_second);
        Self {
            key,
            nominated,
            node,
            created: created.try_into().unwrap_or(0),
            arrival,
            terminating: metadata.deletion_timestamp.is_some(),
            movable,
            queue,
            preempts,
            deletion_cost,
            owner,
            info: Shared::new(info),
        }
    }
}

impl Pod {
    /// One that a controller would create, once it is let.
    pub fn to_be_created(key: Key, owner: Option<Name>, info: PodInfo) -> Self {
        Self {
            key,
            node: None,
            nominated: None,
            created: 0,
            arrival: 0,
            terminating: false,
            movable: true,
            queue: SchedulingState::Open,
            preempts: false,
            deletion_cost: 0,
            owner,
            info: Shared::new(info),
        }
    }

    /// Tells the Pods of one snapshot apart, more quickly than their keys do.
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub fn amounts(&self) -> &Amounts {
        &self.info.usage.amounts
    }

    /// Bound and not terminating. No kubelet need have started it.
    pub fn is_running(&self) -> bool {
        self.node.is_some() && !self.terminating
    }

    /// A Pod like this one that needs a node, and takes it from replicas by a claim.
    pub fn unplaced(&self) -> Self {
        Self {
            node: None,
            nominated: None,
            queue: SchedulingState::Unschedulable,
            preempts: false,
            ..self.clone()
        }
    }

    pub fn has_drain(&self) -> bool {
        self.info.spec.as_ref().is_some_and(|spec| spec.has_drain())
    }

    /// The drain of a terminating Pod is meant to stop.
    pub fn drain_failure(&self) -> Option<&Name> {
        self.info.drain_failure.as_ref().filter(|_| !self.terminating)
    }

    pub fn is_ready(&self) -> bool {
        self.queue == SchedulingState::Ready && !self.terminating
    }

    pub fn is_finished(&self) -> bool {
        self.queue == SchedulingState::Finished
    }

    pub fn is_preempted(&self) -> bool {
        self.queue == SchedulingState::Preempted
    }

    pub fn is_gated(&self) -> bool {
        self.queue == SchedulingState::Gated
    }

    pub fn is_unschedulable(&self) -> bool {
        self.queue == SchedulingState::Unschedulable
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_record_stays_slim() {
        assert!(size_of::<super::Pod>() <= 72, "{} bytes", size_of::<super::Pod>());
    }
}

//! Applies a workload: what its next Pod is, and what becomes of those that it has.

use std::{ops::RangeInclusive, sync::Arc};

use super::{
    daemon_sets,
    draft::Draft,
    injection,
    notice::warn,
    ownership, pods,
    rollout::Rollout,
    stored::Stored,
    workload::{MAX_REPLICAS, Strategy, Workload, WorkloadKind},
};
use crate::{
    cli::output::plural,
    manifests::{Manifest, Problem},
};
use autofission_core::{
    decide::Decisions,
    fission::{Origins, Replica},
    ledger::{Kind, Object, Snapshot},
    model::{Deployment, Name, NodeRules, Pod, SchedulingState, Template, owner},
    plan::Plans,
    scheduling::saturating_count,
};

pub struct Applier<'a> {
    /// Of the cluster as it is.
    pub current: &'a Decisions,
    /// With the classes and LimitRanges of the what-if.
    pub plans: &'a Arc<Plans>,
    pub stored: &'a Stored,
}

impl Applier<'_> {
    /// `autoscaled` are the bounds of an HPA that is applied with it.
    pub fn apply(
        &self,
        draft: &mut Draft,
        manifest: &Manifest,
        workload: &Workload,
        autoscaled: Option<RangeInclusive<u32>>,
    ) -> Result<(), Problem> {
        let namesake = self.stored.namesake(workload);
        if namesake.is_some_and(|stored| stored.finished) {
            return Ok(());
        }
        let snapshot = draft.snapshot();
        let own_pods = ownership::pods_of(&snapshot, self.stored, workload);
        let is_new = namesake.is_none() && own_pods.is_empty();
        if is_new
            && workload.kind == WorkloadKind::Deployment
            && let Err(quota) = draft.count_deployment(&workload.key.namespace)
        {
            let message = format!("not counted: ResourceQuota {quota} allows no more Deployments");
            warn(manifest, "kind", &message);
            return Ok(());
        }
        let template = self.next_template(workload, &own_pods);
        let replica = admit(self.plans, &workload.key.namespace, template.clone());
        let may_set_deadline = matches!(workload.kind, WorkloadKind::Pod | WorkloadKind::Job);
        let mut checked = template.clone();
        checked.spec.active_deadline_seconds.take_if(|_| may_set_deadline);
        if let Some(cause) = admit(self.plans, &workload.key.namespace, checked).rejection {
            let cause = format!("the API server would reject its Pod: {cause}");
            return Err(manifest.problem("spec", &cause));
        }
        let new_pod = self.new_pod(workload, &template, &replica);
        if workload.kind == WorkloadKind::Pod {
            apply_pod(draft, manifest, new_pod, &replica);
            return Ok(());
        }

        let never_rolls = workload.paused || matches!(workload.strategy, Strategy::Keep);
        let is_unchanged = namesake.is_some_and(|stored| self.is_same_pod(stored, workload));
        let stays = |pod: &Pod| never_rolls || is_unchanged || is_like(&snapshot, pod, &new_pod);
        let replicas = self.replicas(manifest, workload, own_pods.len(), autoscaled);
        let adds_pods = replicas > own_pods.len() || !own_pods.iter().all(|pod| stays(pod));
        if adds_pods && let Some(cause) = draft.unstated_for_quota(&new_pod, &replica.spec) {
            warn(manifest, "spec", &format!("not counted: {cause}"));
            return Ok(());
        }
        let json = manifest.json(&workload.key.namespace);
        let record = manifest.kind.map(|kind| manifest.decode(kind, &json)).transpose()?;
        if let Some(Object::DaemonSet(daemon_set)) = record {
            let rules = NodeRules::new(&daemon_set.template.spec);
            let refused =
                daemon_sets::roll_out(draft, self.plans, &rules, &own_pods, stays, &new_pod);
            warn_of_refusals(manifest, refused);
            draft.apply(Object::DaemonSet(daemon_set));
            return Ok(());
        }

        let (up_to_date, outdated) = own_pods.into_iter().partition(|pod| stays(pod));
        let claims_quota = workload.kind == WorkloadKind::Deployment
            && self.has_replicas_in(&snapshot, &workload.key.namespace);
        let mut strategy = workload.strategy.clone();
        // Its claim will make room for each step that a quota holds up.
        if claims_quota && !draft.quotas_admit(&new_pod) {
            strategy = Strategy::Recreate;
        }
        let rollout = Rollout { replicas, strategy, up_to_date, outdated, new_pod };
        let outcome = rollout.run(draft, workload.kind, self.plans);
        if outcome.left_behind > 0 {
            let pods = plural(outcome.left_behind, "old Pod");
            warn(manifest, "spec", &format!("its rollout would stall, and leave {pods} running"));
        }
        if !claims_quota {
            warn_of_refusals(manifest, outcome.refused);
        }
        match record {
            Some(Object::Deployment(record)) => {
                let mut deployment = Arc::unwrap_or_clone(record);
                deployment.replicas = saturating_count(replicas);
                deployment.exceeded_quota = false;
                if claims_quota && outcome.refused > 0 {
                    claim_quota(&mut deployment, &draft.snapshot(), template, outcome.refused);
                }
                draft.apply(Object::Deployment(Arc::new(deployment)));
            }
            Some(executor) if manifest.kind == Some(Kind::Executor) => draft.apply(executor),
            _ => {}
        }
        Ok(())
    }

    /// With what its running Pods show to be injected.
    fn next_template(&self, workload: &Workload, own_pods: &[Arc<Pod>]) -> Template {
        let namesake = self.stored.namesake(workload);
        let mut template = match namesake {
            Some(stored) if workload.paused => stored.template.clone(),
            _ => workload.template.clone(),
        };
        let known = own_pods.iter().filter(|pod| self.stored.pod_spec(&pod.key).is_some());
        let newest = known.max_by_key(|pod| pod.created);
        if let Some(running) = newest.and_then(|pod| self.stored.pod_spec(&pod.key))
            && !workload.declines_injection
        {
            let namespace = &workload.key.namespace;
            let source = namesake
                .map(|stored| admit(&self.current.plans, namespace, stored.template.clone()));
            injection::inject(&mut template.spec, running, source.as_ref().map(|each| &each.spec));
        }
        template
    }

    fn new_pod(&self, workload: &Workload, template: &Template, replica: &Replica) -> Pod {
        let mut info = replica.info.clone();
        info.workload = ownership::reference(workload);
        let mut pod = Pod::to_be_created(workload.key.clone(), owner(&template.labels), info);
        pod.preempts = replica.spec.preemption_policy != "Never";
        // It joins the queue behind the Pods that wait already.
        pod.created = jiff::Timestamp::now().as_second().try_into().unwrap_or(0);
        if let Some(node) = template.spec.node_name.non_empty() {
            return pods::bound(&pod, node);
        }
        if !template.spec.scheduling_gates.is_empty() {
            return Pod { queue: SchedulingState::Gated, ..pod };
        }
        pods::waiting(&pod, self.current)
    }

    /// Whether the two templates agree in all that takes room or chooses a node.
    fn is_same_pod(&self, stored: &Workload, applied: &Workload) -> bool {
        let info = |workload: &Workload| {
            admit(self.plans, &workload.key.namespace, workload.template.clone()).info
        };
        info(stored) == info(applied)
            && stored.template.spec.node_name == applied.template.spec.node_name
            && stored.declines_injection == applied.declines_injection
    }

    fn replicas(
        &self,
        manifest: &Manifest,
        workload: &Workload,
        pod_count: usize,
        autoscaled: Option<RangeInclusive<u32>>,
    ) -> usize {
        let replicas = match (workload.replicas, self.stored.namesake(workload)) {
            (Some(stated), _) => stated,
            (None, Some(stored)) if stored.applied_replicas && autoscaled.is_none() => {
                let message = "it drops spec.replicas, which kubectl apply then resets to 1";
                warn(manifest, "spec", message);
                1
            }
            (None, Some(stored)) => stored.replicas.unwrap_or(1).min(MAX_REPLICAS),
            (None, None) => saturating_count(pod_count.max(1)),
        };
        match autoscaled {
            // An HPA leaves a workload that is scaled to zero alone.
            Some(bounds) if replicas > 0 => replicas.clamp(*bounds.start(), *bounds.end()) as usize,
            _ => replicas as usize,
        }
    }

    fn has_replicas_in(&self, snapshot: &Snapshot, namespace: &Name) -> bool {
        snapshot.pods().any(|pod| pod.key.namespace == *namespace && self.plans.managed.owns(pod))
    }
}

/// The Pod that the API server makes of a template, before it has a node.
fn admit(plans: &Plans, namespace: &Name, mut template: Template) -> Replica {
    template.spec.node_name = Name::default();
    Replica::new(namespace.clone(), template, Origins::default(), &plans.defaults(namespace))
}

fn apply_pod(draft: &mut Draft, manifest: &Manifest, mut pod: Pod, replica: &Replica) {
    let stored = draft.pod(&pod.key).cloned();
    // A Pod that exists keeps its node.
    if let Some(stored) = &stored
        && pod.node.is_none()
        && let Some(node) = &stored.node
    {
        pod = pods::bound(&pod, node);
    }
    if let Some(cause) = draft.unstated_for_quota(&pod, &replica.spec) {
        warn(manifest, "spec", &format!("not counted: {cause}"));
        return;
    }
    draft.delete(&pod.key);
    if draft.quotas_admit(&pod) {
        draft.create(pod);
    } else {
        warn_of_refusals(manifest, 1);
        if let Some(stored) = stored {
            draft.apply(Object::Pod(stored));
        }
    }
}

/// Whether a new Pod could take this one's place, and would take as much.
fn is_like(snapshot: &Snapshot, pod: &Pod, new_pod: &Pod) -> bool {
    let Some(node_index) = pod.node.as_ref().and_then(|node| snapshot.position(node)) else {
        return false;
    };
    let node = &snapshot.nodes[node_index].node;
    let old = &pod.info.placement;
    let new = &new_pod.info.placement;
    // A node that has changed under the Pod is no reason to replace it.
    let must_move = (old.nodes.selects(node) && !new.nodes.selects(node))
        || (old.nodes.tolerates_taints_of(node) && !new.nodes.tolerates_taints_of(node))
        || new_pod.node.as_ref().is_some_and(|named| *named != node.name);
    !must_move
        && pod.info.usage.effective == new_pod.info.usage.effective
        && pod.info.labels.includes(&new_pod.info.labels)
        && old.ports == new.ports
        && old.affinity == new.affinity
        && old.anti_affinity == new.anti_affinity
}

/// The planner counts a Deployment's Pods by their labels, and asks for the rest.
fn claim_quota(
    deployment: &mut Deployment,
    snapshot: &Snapshot,
    template: Template,
    refused: usize,
) {
    let namespace = &deployment.key.namespace;
    let live = snapshot.pods().filter(|pod| pod.key.namespace == *namespace && !pod.terminating);
    let selected = live.filter(|pod| pod.info.labels.includes(&template.labels)).count();
    deployment.exceeded_quota = true;
    deployment.replicas = saturating_count(selected + refused);
    deployment.selector = template.labels.clone();
    deployment.template = template;
}

fn warn_of_refusals(manifest: &Manifest, refused: usize) {
    if refused > 0 {
        let message = format!(
            "not counted: a ResourceQuota would refuse {}, and a what-if frees a quota only for a \
             Deployment beside surplus replicas",
            plural(refused, "Pod")
        );
        warn(manifest, "spec", &message);
    }
}

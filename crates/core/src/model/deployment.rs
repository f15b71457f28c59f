//! The slim Deployment.

use serde::Deserialize;

use super::{
    meta::{Key, Labels, Meta},
    name::Name,
    pod::{Pod, owner},
    pod_spec::PodSpec,
    selector::LabelSelector,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "TemplateWire")]
pub struct Template {
    pub labels: Labels,
    pub spec: PodSpec,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "DeploymentWire")]
#[expect(clippy::struct_excessive_bools, reason = "independent facts of the API object")]
pub struct Deployment {
    pub key: Key,
    pub owner: Option<Name>,
    pub terminating: bool,
    pub replicas: u32,
    /// Whether every Pod is known to come from this template.
    pub rolled_out: bool,
    /// Why the API server refuses its Pods, if it does.
    pub refusal: Option<Name>,
    /// Whether the reason is a full ResourceQuota.
    pub exceeded_quota: bool,
    /// Since when it refuses them, in seconds since the epoch.
    pub refused_since: i64,
    /// Whether Pods of an older template are known to remain.
    pub rolling_out: bool,
    /// Whether no Pod can come from this template yet.
    template_is_new: bool,
    /// The ReplicaSet of this template, where the status names it.
    replica_set: Option<Name>,
    pub selector: Labels,
    pub template: Template,
}

/// The template that a Pod comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    /// Or possibly so, during a rollout whose ReplicaSet is not known.
    Older,
    Unknown,
    Current,
}

impl Revision {
    pub fn of(pod: &Pod, deployment: Option<&Deployment>) -> Self {
        deployment.map_or(Self::Unknown, |deployment| deployment.revision_of(pod))
    }

    /// Whether the Pod runs, and no rollout is about to replace it.
    pub fn stays(pod: &Pod, deployment: Option<&Deployment>) -> bool {
        pod.is_running() && Self::of(pod, deployment) != Self::Older
    }
}

impl Deployment {
    fn revision_of(&self, pod: &Pod) -> Revision {
        if self.template_is_new {
            return Revision::Older;
        }
        // The status counts no terminating Pod.
        if self.rolled_out && !pod.terminating {
            return Revision::Current;
        }
        match (&self.replica_set, &pod.info.replica_set) {
            (Some(current), Some(owner)) if *current == owner.name => Revision::Current,
            (Some(_), Some(_)) => Revision::Older,
            _ if self.rolling_out => Revision::Older,
            _ => Revision::Unknown,
        }
    }

    /// The refusal of its Pods, unless that is for lack of room or for an outage.
    pub fn denial(&self) -> Option<&Name> {
        let refusal = self.refusal.as_ref().filter(|_| !self.exceeded_quota)?;
        (!refusal.contains("Internal error occurred")).then_some(refusal)
    }

    /// A denial that is plainly about the Pods' class.
    pub fn denial_of_class(&self) -> Option<&Name> {
        self.denial().filter(|denial| denial.to_lowercase().contains("priority"))
    }

    /// The Deployment controller names each of its ReplicaSets `NAME-HASH`.
    pub fn owns_replica_set(&self, name: &str) -> bool {
        name.rsplit_once('-').is_some_and(|(deployment, _)| *deployment == *self.key.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeploymentWire {
    metadata: Meta,
    spec: DeploymentSpec,
    status: DeploymentStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeploymentSpec {
    replicas: Option<u32>,
    selector: LabelSelector,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateWire {
    metadata: Meta,
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeploymentStatus {
    observed_generation: i64,
    replicas: i64,
    updated_replicas: i64,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    message: String,
    last_transition_time: Option<jiff::Timestamp>,
    r#type: Name,
    status: Name,
}

impl From<TemplateWire> for Template {
    fn from(TemplateWire { metadata, spec }: TemplateWire) -> Self {
        Self { labels: metadata.labels, spec: spec.within_limits() }
    }
}

impl DeploymentStatus {
    /// Nothing else in a Deployment says which ReplicaSet is the new one. The message reads, for
    /// example, `ReplicaSet "web-75d4f4f6f9" is progressing.`
    fn new_replica_set(&self, deployment: &str) -> Option<Name> {
        let progressing = self.conditions.iter().find(|each| each.r#type == "Progressing")?;
        let quoted = progressing.message.split('"').nth(1)?;
        if quoted == deployment { None } else { Some(quoted.into()) }
    }
}

impl From<DeploymentWire> for Deployment {
    fn from(DeploymentWire { metadata, spec, status }: DeploymentWire) -> Self {
        let failure = status
            .conditions
            .iter()
            .find(|condition| condition.r#type == "ReplicaFailure" && condition.status == "True");
        let since = failure.and_then(|failure| failure.last_transition_time);
        let replicas = spec.replicas.unwrap_or(1);
        let has_status = status.observed_generation > 0;
        // Scaling raises the generation too, and far more often than a new template does.
        let has_unseen_edit = has_status
            && status.observed_generation < metadata.generation
            && status.replicas == i64::from(replicas);
        let rolling_out = status.updated_replicas < status.replicas;
        Self {
            key: metadata.key(),
            owner: owner(&metadata.labels),
            terminating: metadata.deletion_timestamp.is_some(),
            replicas,
            rolled_out: has_status && !has_unseen_edit && !rolling_out,
            refusal: failure.map(|failure| failure.message.as_str().into()),
            exceeded_quota: failure
                .is_some_and(|failure| failure.message.contains("exceeded quota")),
            refused_since: since.map_or(0, jiff::Timestamp::as_second),
            rolling_out,
            template_is_new: has_unseen_edit || (rolling_out && status.updated_replicas == 0),
            replica_set: status.new_replica_set(&metadata.name),
            selector: spec.selector.match_labels,
            template: spec.template,
        }
    }
}

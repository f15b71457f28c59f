//! The slim Function.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::policy::LARGEST_SCALE;
use super::{
    annotation,
    cpu_target::{Metric, cpu_target_percent},
    kept_annotations::KeptAnnotations,
    spec::decode_spec,
};
use crate::model::{CPU, DecodeError, Key, Labels, MEMORY, Name, Requirements, shell_word};

/// Fission's default for `idletimeout`.
const DEFAULT_IDLE_SECONDS: u32 = 120;
/// What Fission's router allows a request where `functionTimeout` is not positive.
const DEFAULT_TIMEOUT_SECONDS: u32 = 60;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Function {
    pub key: Key,
    pub uid: Name,
    pub resource_version: String,
    pub terminating: bool,
    pub labels: Labels,
    /// Long values are shortened, and of very many annotations only Autofission's are sure to be here.
    pub annotations: BTreeMap<String, String>,
    /// It changes when one of those does that are not kept.
    pub hash_of_dropped_annotations: u64,
    /// Whether it has any annotation, those that are not kept included.
    pub annotated: bool,
    /// Why the spec could not be read. The fields below are then empty.
    pub spec_error: Option<DecodeError>,
    pub executor: Name,
    pub min_scale: u32,
    /// `None` when missing or not positive.
    pub max_scale: Option<u32>,
    /// The use of its CPU request at which its HPA aims, if that alone decides.
    pub cpu_target_percent: Option<u32>,
    pub idle_seconds: u32,
    /// `None` for a stream without a bound.
    pub longest_call_seconds: Option<u32>,
    /// As written: the namespace may be empty.
    pub environment: Key,
    /// Only CPU and memory, since Fission reads no others here.
    pub resources: Requirements,
}

impl Function {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// How kubectl's commands name it.
    pub fn kubectl_target(&self) -> String {
        format!(
            "functions.fission.io {} -n {}",
            shell_word(&self.key.name),
            shell_word(&self.key.namespace)
        )
    }

    /// The command that makes a change such as `KEY=VALUE` or `KEY-`.
    pub fn annotate_command(&self, change: &str) -> String {
        let parts: Vec<_> = change.splitn(2, '=').map(shell_word).collect();
        format!("kubectl annotate --overwrite {} {}", self.kubectl_target(), parts.join("="))
    }

    /// The lowest `MaxScale` that Fission accepts.
    pub fn floor(&self) -> u32 {
        self.min_scale.max(1)
    }

    /// An empty namespace means the Function's own, as `fission spec apply` fills it.
    pub fn environment_key(&self) -> Key {
        let namespace = self.environment.namespace.non_empty().unwrap_or(&self.key.namespace);
        Key { namespace: namespace.clone(), name: self.environment.name.clone() }
    }

    /// The `MaxScale`, unless Autofission put it there.
    pub fn users_max_scale(&self) -> Option<u32> {
        let calculated = self.annotation(annotation::CALCULATED).and_then(|text| text.parse().ok());
        self.max_scale.filter(|value| calculated != Some(*value))
    }

    /// The last `MaxScale` that its user submitted, or else `max-scale`, or else the floor.
    pub fn own_max_scale(&self) -> u32 {
        let number = |key| self.annotation(key).and_then(|text| text.trim().parse().ok());
        let own = match (number(annotation::PREVIOUS), self.annotation(annotation::CALCULATED)) {
            // A review has changed the value, and found no ceiling.
            (Some(previous), None) => Some(previous),
            (previous, _) => self.users_max_scale().or(previous),
        };
        own.or(number(annotation::MAX_SCALE))
            .unwrap_or(0)
            .clamp(self.floor().min(LARGEST_SCALE), LARGEST_SCALE)
    }

    /// Whether the two agree in all that their ceiling is calculated from.
    pub fn same_inputs(&self, other: &Self) -> bool {
        let mut policy_keys =
            annotation::POLICY.iter().filter(|key| **key != annotation::SURPLUS_GRACE);
        self.environment_key() == other.environment_key()
            && self.resources == other.resources
            && self.min_scale == other.min_scale
            && self.executor == other.executor
            && policy_keys.all(|key| self.annotation(key) == other.annotation(key))
    }
}

#[derive(Deserialize)]
struct Wire {
    #[serde(default)]
    metadata: Metadata,
    spec: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: Name,
    name: String,
    uid: Name,
    resource_version: String,
    labels: Labels,
    annotations: KeptAnnotations,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    environment: Reference,
    resources: Requirements,
    idletimeout: Option<i64>,
    #[serde(rename = "functionTimeout")]
    function_timeout: i64,
    streaming: Option<Streaming>,
    #[serde(rename = "InvokeStrategy")]
    invoke_strategy: InvokeStrategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Streaming {
    max_duration_seconds: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    namespace: Name,
    name: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct InvokeStrategy {
    execution_strategy: ExecutionStrategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ExecutionStrategy {
    executor_type: Name,
    min_scale: i64,
    max_scale: i64,
    #[serde(rename = "TargetCPUPercent")]
    target_cpu_percent: i64,
    #[serde(rename = "hpaMetrics")]
    hpa_metrics: Vec<Metric>,
}

impl From<Wire> for Function {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let (spec, spec_error) = decode_spec::<Spec>(spec.as_deref());
        let strategy = spec.invoke_strategy.execution_strategy;
        let clamp_to_u32 = |value: i64| u32::try_from(value.max(0)).unwrap_or(u32::MAX);
        let positive = |value| Some(clamp_to_u32(value)).filter(|value| *value > 0);
        Self {
            key: Key { namespace: metadata.namespace, name: metadata.name.into() },
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            terminating: metadata.deletion_timestamp.is_some(),
            labels: metadata.labels,
            annotations: metadata.annotations.entries,
            hash_of_dropped_annotations: metadata.annotations.hash_of_dropped,
            annotated: metadata.annotations.any,
            spec_error,
            executor: strategy.executor_type,
            min_scale: clamp_to_u32(strategy.min_scale),
            max_scale: positive(strategy.max_scale),
            cpu_target_percent: cpu_target_percent(
                strategy.target_cpu_percent,
                &strategy.hpa_metrics,
            ),
            idle_seconds: spec.idletimeout.map_or(DEFAULT_IDLE_SECONDS, clamp_to_u32),
            longest_call_seconds: match spec.streaming {
                Some(stream) => positive(stream.max_duration_seconds),
                None => positive(spec.function_timeout).or(Some(DEFAULT_TIMEOUT_SECONDS)),
            },
            environment: Key::new(&spec.environment.namespace, &spec.environment.name),
            resources: spec.resources.only(&[&CPU, &MEMORY]),
        }
    }
}

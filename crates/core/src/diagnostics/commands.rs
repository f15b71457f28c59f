//! The shell commands that remedies are made of.

use crate::{
    capacity::{Plan, Plans, TierSettings},
    fission::{EXECUTOR, Function},
    model::{Key, Name, Pod},
};

/// The release of Fission that is installed.
pub struct FissionVersion<'a> {
    /// The executor's image tag, without its `v`.
    pub tag: &'a str,
    pub major_minor: (u32, u32),
}

impl<'a> FissionVersion<'a> {
    pub fn of(plans: &'a Plans) -> Option<Self> {
        let key = Key::new(&plans.settings.fission_namespace, EXECUTOR);
        let executor = plans.catalog.executors.get(&key)?;
        let without_digest = executor.image.split('@').next()?;
        let (_, tag) = without_digest.rsplit_once(':')?;
        let tag = tag.trim_start_matches('v');
        let mut numbers = tag.split(['.', '-']);
        let major = numbers.next()?.parse().ok()?;
        let minor = numbers.next()?.parse().ok()?;
        Some(Self { tag, major_minor: (major, minor) })
    }
}

/// Changes values of Fission's own release, and keeps its version.
pub fn upgrade_fission(plans: &Plans, arguments: &str) -> String {
    let namespace = &plans.settings.fission_namespace;
    let version = match FissionVersion::of(plans) {
        Some(version) => format!(" --version {}", version.tag),
        None => String::new(),
    };
    format!(
        "helm upgrade fission fission-charts/fission-all -n {namespace}{version} --reuse-values \
         {arguments}"
    )
}

/// After this, Fission builds the Function's workload afresh.
pub(super) fn recreate_workload(plan: &Plan) -> String {
    let namespace = &plan.owner.namespace;
    let name = &plan.function.key.name;
    format!("kubectl delete deployment,service,hpa -n {namespace} -l functionName={name}")
}

pub(super) fn update_function(function: &Function, flags: &str) -> String {
    let Key { namespace, name } = &function.key;
    format!("fission function update --name {name} -n {namespace} {flags}")
}

pub(super) fn explain(function: &Function) -> String {
    format!("autofission explain {}", function.key)
}

pub(super) fn restart_executor(plans: &Plans) -> String {
    format!("kubectl rollout restart -n {} deployment/{EXECUTOR}", plans.settings.fission_namespace)
}

pub(super) fn environment_target(Key { namespace, name }: &Key) -> String {
    format!("environments.fission.io {name} -n {namespace}")
}

pub(super) fn pod_target(pod: &Pod) -> String {
    format!("pod/{} -n {}", pod.key.name, pod.key.namespace)
}

/// `spec` is a JSON object.
pub(super) fn patch_environment(key: &Key, spec: &str) -> String {
    format!(r#"kubectl patch {} --type merge -p '{{"spec":{spec}}}'"#, environment_target(key))
}

/// A merge patch for a Pod spec. The API server fills in the other two fields from the class.
pub(super) fn class_patch(class: Option<&Name>) -> String {
    let class = serde_json::Value::from(class.map(ToString::to_string));
    format!(r#"{{"priorityClassName":{class},"priority":null,"preemptionPolicy":null}}"#)
}

/// A `FunctionVersion`'s Pods carry the Function's uid too.
pub(super) fn replica_selector(plan: &Plan) -> String {
    format!("functionUid={},!fission.io/function-version", plan.owner.uid)
}

/// With the chart's default values.
pub(super) fn create_class(tiers: &TierSettings, class: &Name) -> String {
    let flags = if tiers.base_class.as_ref() == Some(class) {
        "--value=-1"
    } else if tiers.surplus_class.as_ref() == Some(class) {
        "--value=-11 --preemption-policy=Never"
    } else {
        "--value=-10 --preemption-policy=Never"
    };
    format!("kubectl create priorityclass {class} {flags}")
}

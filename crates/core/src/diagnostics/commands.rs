//! The shell commands that remedies are made of.
//!
//! Whatever comes from an object goes through [`shell_word`].

use crate::{
    fission::{EXECUTOR, Function},
    model::{CPU, Key, MEMORY, Name, Pod, shell_word},
    plan::{Plan, Plans, TierSettings},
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
    let namespace = shell_word(&plans.settings.fission_namespace);
    let version = match FissionVersion::of(plans) {
        Some(version) => format!(" --version {}", shell_word(version.tag)),
        None => String::new(),
    };
    format!(
        "helm upgrade fission fission-charts/fission-all -n {namespace}{version} --reuse-values \
         {arguments}"
    )
}

/// What a message says of [`recreate_workload`].
pub(super) const RECREATE: &str = "recreate the workload, which ends all its replicas at once and fails requests until a cold start";

pub(super) fn roll(plan: &Plan) -> Option<String> {
    Some(format!("kubectl rollout restart {}", deployment_target(plan)?))
}

/// Rolls the Deployment, without an outage, to the resources that Fission would give it today.
pub(super) fn set_resources(plan: &Plan) -> Option<String> {
    let derived = plan.derived.as_ref()?;
    let resources = &derived.template.spec.container(&derived.main)?.resources;
    let mut words = vec![format!(
        "kubectl set resources {} -c {}",
        deployment_target(plan)?,
        shell_word(&derived.main)
    )];
    for (flag, side) in [("requests", &resources.requests), ("limits", &resources.limits)] {
        let stated =
            [&*CPU, &*MEMORY].map(|resource| Some(format!("{resource}={}", side.get(resource)?)));
        let stated: Vec<_> = stated.into_iter().flatten().collect();
        if !stated.is_empty() {
            words.push(format!("--{flag}={}", stated.join(",")));
        }
    }
    Some(words.join(" "))
}

pub(super) fn deployment_target(plan: &Plan) -> Option<String> {
    let Key { namespace, name } = &plan.deployment.as_ref()?.key;
    Some(format!("-n {} deployment/{}", shell_word(namespace), shell_word(name)))
}

/// After this, Fission builds the Function's workload afresh.
pub(super) fn recreate_workload(plan: &Plan) -> String {
    let namespace = shell_word(&plan.owner.namespace);
    let name = shell_word(&plan.function.key.name);
    format!("kubectl delete deployment,service,hpa -n {namespace} -l functionName={name}")
}

pub(super) fn update_function(function: &Function, flags: &str) -> String {
    let namespace = shell_word(&function.key.namespace);
    let name = shell_word(&function.key.name);
    format!("fission function update --name {name} -n {namespace} {flags}")
}

pub(super) fn explain(function: &Function) -> String {
    format!("autofission explain {}", shell_word(&function.key.to_string()))
}

pub(super) fn restart_executor(plans: &Plans) -> String {
    let namespace = shell_word(&plans.settings.fission_namespace);
    format!("kubectl rollout restart -n {namespace} deployment/{EXECUTOR}")
}

pub(super) fn environment_target(Key { namespace, name }: &Key) -> String {
    format!("environments.fission.io {} -n {}", shell_word(name), shell_word(namespace))
}

pub(super) fn hpa_target(Key { namespace, name }: &Key) -> String {
    format!("hpa {} -n {}", shell_word(name), shell_word(namespace))
}

pub(super) fn pod_target(pod: &Pod) -> String {
    format!("pod/{} -n {}", shell_word(&pod.key.name), shell_word(&pod.key.namespace))
}

/// `spec` is a JSON object.
pub(super) fn patch_environment(key: &Key, spec: &str) -> String {
    patch_spec(&environment_target(key), spec)
}

/// `target` is quoted already, and `spec` is a JSON object.
pub(super) fn patch_spec(target: &str, spec: &str) -> String {
    let patch = shell_word(&format!(r#"{{"spec":{spec}}}"#));
    format!("kubectl patch {target} --type merge -p {patch}")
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
    format!("kubectl create priorityclass {} {flags}", shell_word(class))
}

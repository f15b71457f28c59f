//! The shell commands that remedies are made of.

use crate::{
    capacity::{Plan, Plans},
    fission::{EXECUTOR, Function},
    model::Key,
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

//! A cluster read from files.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use super::{discovery::Candidates, error::Error, printer};
use crate::manifests::{self, Manifest, Problem};
use autofission_core::{
    ledger::{Kind, Ledger, Object},
    model::{Key, Name, Pod, PriorityClass},
};

/// A dump of the largest cluster can be split by namespace.
pub const LARGEST_DUMP_MIB: u64 = 512;
const MAX_PROBLEMS_SHOWN: usize = 20;
/// Every kind that a verdict reads. Before Kubernetes 1.34 the second command fails, and does no harm.
const DUMP_COMMAND: &str = "{ \
    kubectl get -A -o json nodes,pods,functions.fission.io,environments.fission.io,deployments,\
    daemonsets,statefulsets,jobs,pdb,hpa,resourcequotas,limitranges,namespaces,priorityclasses,runtimeclasses,pvc,pv,\
    storageclasses,csinodes,volumeattachments,networkpolicies,clusterrolebindings; \
    kubectl get -o json deviceclasses; \
    kubectl get -A -o json configmaps --field-selector metadata.name=runtime-podspec-patch; \
    } > dump.json";

pub struct Dump {
    pub ledger: Ledger,
    pub candidates: Candidates,
    pub has_function_versions: bool,
}

impl Dump {
    /// Objects without a namespace go into `namespace`. `observe` is shown each, but of the Pods
    /// at least those in the `observed` namespaces.
    pub fn read(
        paths: &[PathBuf],
        namespace: &str,
        observed: &[Name],
        mut observe: impl FnMut(&Manifest),
    ) -> Result<Self, Error> {
        let ledger = RefCell::new(Ledger::default());
        let mut candidates = Candidates::default();
        let mut undecodable = Vec::new();
        let mut kinds = BTreeSet::new();
        let mut has_function_versions = false;
        let shortcut = |json: &str| {
            let pod = plain_pod(json).filter(|pod| !observed.contains(&pod.key().namespace));
            pod.map(|pod| ledger.borrow_mut().apply(pod)).is_some()
        };
        let mut problems =
            manifests::read_with_shortcut(paths, LARGEST_DUMP_MIB, shortcut, |manifest| {
                observe(&manifest);
                kinds.extend(manifest.kind);
                has_function_versions |= manifest.kind_name == "FunctionVersion"
                    || manifest.metadata("name") == Some("functionversions.fission.io");
                undecodable.extend(manifest.missing_kind());
                candidates.observe(&manifest, namespace);
                match manifest.object(namespace) {
                    Some(Ok(object)) => {
                        ledger.borrow_mut().apply(object);
                    }
                    Some(Err(problem)) => undecodable.push(problem),
                    None => {}
                }
            });
        let mut ledger = ledger.into_inner();
        problems.append(&mut undecodable);
        fail_on_problems(&problems)?;
        if ledger == Ledger::default() {
            return Err(Error::Usage(format!(
                "-f gave no Kubernetes object. Make a dump with: {DUMP_COMMAND}"
            )));
        }
        infer_priority_classes(&mut ledger);
        mark_kinds_left_out(&mut ledger, &kinds);
        Ok(Self { ledger, candidates, has_function_versions })
    }
}

/// A Pod as kubectl prints it. Those are most of a dump, and need none of a manifest's lenience.
fn plain_pod(json: &str) -> Option<Object> {
    let start = json.bytes().filter(|byte| !byte.is_ascii_whitespace());
    let expected = br#"{"apiVersion":"v1","kind":"Pod","#;
    if !start.take(expected.len()).eq(*expected) {
        return None;
    }
    let pod = Kind::Pod.decode(json.as_bytes()).ok()?;
    let Key { namespace, name } = pod.key();
    (!namespace.is_empty() && !name.is_empty()).then_some(pod)
}

/// A dump that was made without volumes or devices does not prove a claim or a class missing.
fn mark_kinds_left_out(ledger: &mut Ledger, present: &BTreeSet<Kind>) {
    // No Pod is bound without its claims, so one that is shows that they were left out.
    let mounts_a_claim =
        |pod: &Arc<Pod>| pod.node.is_some() && pod.info.placement.volumes.claims().next().is_some();
    if !Kind::STORAGE.iter().any(|kind| present.contains(kind)) {
        for kind in Kind::STORAGE {
            ledger.set_readable(kind, false);
        }
        let has_claims = ledger.snapshot(None).pods().any(mounts_a_claim);
        ledger.set_readable(Kind::PersistentVolumeClaim, !has_claims);
    }
    let has_bound_claim = ledger.catalog().volume_claims.iter().any(|claim| claim.bind_completed);
    if has_bound_claim && !present.contains(&Kind::PersistentVolume) {
        ledger.set_readable(Kind::PersistentVolume, false);
    }
    if !present.contains(&Kind::DeviceClass) {
        ledger.set_readable(Kind::DeviceClass, false);
    }
}

/// Dumps often leave the classes out, but each Pod shows the value of its own.
fn infer_priority_classes(ledger: &mut Ledger) {
    let snapshot = ledger.snapshot(None);
    // Every cluster has this one. A dump with it has them all, and any other was deleted.
    if snapshot.catalog.priority_classes.get(&Key::new("", "system-node-critical")).is_some() {
        return;
    }
    let mut values_by_class = BTreeMap::new();
    for pod in snapshot.pods() {
        if let Some(name) = pod.info.usage.priority_class.non_empty() {
            values_by_class.insert(name, pod.info.priority);
        }
    }
    for (name, value) in values_by_class {
        let key = Key::new("", name);
        if snapshot.catalog.priority_classes.get(&key).is_none() {
            let class = PriorityClass { key, value, ..PriorityClass::default() };
            ledger.apply(Object::PriorityClass(Arc::new(class)));
        }
    }
}

/// A number from part of a cluster would look as good as the right one.
pub fn fail_on_problems(problems: &[Problem]) -> Result<(), Error> {
    let (unrelated, problems): (Vec<_>, Vec<_>) =
        problems.iter().partition(|problem| problem.is_unrelated);
    for in_one_file in unrelated.chunk_by(|a, b| a.file == b.file) {
        printer::warn(format!(
            "{}. The file is skipped, as it names no kind that counts",
            in_one_file[0]
        ));
    }
    if problems.is_empty() {
        return Ok(());
    }
    let lines: Vec<_> = problems.iter().take(MAX_PROBLEMS_SHOWN).map(ToString::to_string).collect();
    Err(Error::Files(lines))
}

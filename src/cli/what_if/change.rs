//! The flags, and the order in which what they name is applied.

use std::{path::PathBuf, sync::Arc};

use clap::Args;

use super::{
    draft::Draft,
    nodes, objects,
    stored::Stored,
    workload::{Workload, WorkloadKind},
    workloads::Applier,
};
use crate::{
    cli::{
        dump::{LARGEST_DUMP_MIB, fail_on_problems},
        error::Error,
        printer,
    },
    manifests::{self, Manifest},
};
use autofission_core::{
    decide::Decisions,
    ledger::{Kind, Ledger},
    model::Name,
    plan::{Plans, Settings},
};

#[derive(Args)]
pub struct WhatIf {
    /// What if this node were gone, and its workloads had to move; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "What if")]
    without_node: Vec<String>,
    /// What if these Nodes, Pods, Deployments or Functions were applied; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "What if")]
    with: Vec<PathBuf>,
}

/// A what-if whose files have been read.
pub struct Change {
    without_nodes: Vec<String>,
    objects: Vec<Manifest>,
    workloads: Vec<(Manifest, Workload)>,
    /// For objects without one.
    namespace: Name,
    /// To be filled from the cluster or the dump, before `apply`.
    pub stored: Stored,
}

impl WhatIf {
    /// `None` if neither flag is given. Objects without a namespace go into `namespace`.
    pub fn read(&self, namespace: &Name) -> Result<Option<Change>, Error> {
        if self.without_node.is_empty() && self.with.is_empty() {
            return Ok(None);
        }
        let mut manifests = Vec::new();
        let mut problems =
            manifests::read(&self.with, LARGEST_DUMP_MIB, |manifest| manifests.push(manifest));
        if manifests.is_empty() && problems.is_empty() && !self.with.is_empty() {
            printer::warn("--with gave no Kubernetes object: did the command that made it fail?");
        }
        let mut objects = Vec::new();
        let mut workloads = Vec::new();
        for manifest in manifests {
            let Some(kind) = WorkloadKind::of(&manifest) else {
                objects.push(manifest);
                continue;
            };
            match Workload::from_manifest(kind, &manifest, namespace) {
                Ok(workload) => workloads.push((manifest, workload)),
                Err(problem) => problems.push(problem),
            }
        }
        fail_on_problems(&problems)?;
        // A node's own Pods come first, as they would for a quota and for its room.
        workloads.sort_by_key(|(_, workload)| workload.kind != WorkloadKind::DaemonSet);
        Ok(Some(Change {
            without_nodes: self.without_node.clone(),
            stored: Stored::for_workloads(workloads.iter().map(|(_, workload)| workload)),
            objects,
            workloads,
            namespace: namespace.clone(),
        }))
    }
}

impl Change {
    /// `current` evaluates `ledger` as it is.
    pub fn apply(
        &self,
        ledger: Ledger,
        current: &Decisions,
        settings: &Arc<Settings>,
    ) -> Result<Ledger, Error> {
        let mut draft = Draft::new(ledger);
        for name in &self.without_nodes {
            nodes::remove(&mut draft, current, name)?;
        }
        let mut problems = Vec::new();
        for manifest in &self.objects {
            let applied = match manifest.kind {
                Some(Kind::Node) => nodes::apply(&mut draft, current, manifest),
                _ => objects::apply(&mut draft, current, manifest, &self.namespace),
            };
            problems.extend(applied.err());
        }
        // Pods take defaults from the classes and LimitRanges that were just applied.
        let plans = Plans::of(&draft.snapshot(), settings, None);
        let applier = Applier { current, plans: &plans, stored: &self.stored };
        for (manifest, workload) in &self.workloads {
            // The stored one would claim room in a quota for the Pods that the change ends.
            if let Some(Ok(object)) = manifest.object(&self.namespace)
                && let Some((kind, stored)) = object.workload()
            {
                draft.remove(kind, &stored.key);
            }
            let bounds = objects::autoscaler_bounds(&self.objects, workload, &self.namespace);
            problems.extend(applier.apply(&mut draft, manifest, workload, bounds).err());
        }
        fail_on_problems(&problems)?;
        Ok(draft.into_ledger())
    }
}

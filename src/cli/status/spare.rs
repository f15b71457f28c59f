//! The cluster's spare room.

use std::io::{self, Write};

use serde::{Serialize, ser::SerializeMap};

use crate::cli::output::{BOLD, Table, change, exact, paragraph, plural, rough, styled};
use autofission_core::{
    capacity::Evaluator,
    model::{Amounts, Name},
};

/// Over the nodes that are Ready and uncordoned.
#[derive(Default)]
pub struct Spare {
    nodes: usize,
    tainted: usize,
    all_nodes: usize,
    allocatable: Amounts,
    others: Amounts,
    /// What managed replicas hold.
    functions: Amounts,
    free: Amounts,
}

impl Spare {
    pub fn of(evaluator: &Evaluator) -> Self {
        let hosts = &evaluator.snapshot().nodes;
        let mut spare = Self { all_nodes: hosts.len(), ..Self::default() };
        for host in hosts.iter().filter(|host| host.node.ready && !host.node.cordoned) {
            spare.nodes += 1;
            spare.tainted += usize::from(!host.node.taints.is_empty());
            spare.allocatable.add(&host.node.allocatable);
            spare.others.add(&host.pods.requested);
            for pod in host.pods.indexed.iter().filter(|pod| evaluator.plans.managed.owns(pod)) {
                spare.functions.add(pod.amounts());
                spare.others.subtract(pod.amounts());
            }
            // One node's overcommitment takes nothing from another.
            let left = |(name, all): (&Name, i128)| {
                (name.clone(), (all - host.pods.requested.of(name)).max(0))
            };
            spare.free.add(&host.node.allocatable.iter().map(left).collect());
        }
        spare
    }

    fn columns(&self) -> [(&'static str, &Amounts); 4] {
        let Self { allocatable, others, functions, free, .. } = self;
        [("allocatable", allocatable), ("others", others), ("functions", functions), ("free", free)]
    }

    pub fn write(&self, before: Option<&Self>, out: &mut impl Write) -> io::Result<()> {
        let nodes =
            |spare: &Self| format!("{} of {}", spare.nodes, plural(spare.all_nodes, "node"));
        let tainted =
            if self.tainted > 0 { format!(" ({} tainted)", self.tainted) } else { String::new() };
        let nodes = change(before.map(nodes), nodes(self));
        paragraph(
            out,
            &styled(BOLD, "Spare room "),
            &format!("on {nodes}, Ready and uncordoned{tainted}"),
        )?;
        let mut table = Table::new(["RESOURCE", "ALLOCATABLE", "OTHERS", "FUNCTIONS", "FREE"]);
        for (resource, _) in self.allocatable.iter() {
            let cell = |at: usize| {
                let of = |spare: &Self| rough(resource, spare.columns()[at].1.of(resource));
                change(before.map(of), of(self))
            };
            table.row([resource.to_string()].into_iter().chain((0..4).map(cell)));
        }
        if self.nodes > 0 { table.write(out, "  ") } else { Ok(()) }
    }
}

impl Serialize for Spare {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("nodes", &self.nodes)?;
        for (name, amounts) in self.columns() {
            let each = self
                .allocatable
                .iter()
                .map(|(resource, _)| (resource, exact(resource, amounts.of(resource))));
            map.serialize_entry(name, &each.collect::<std::collections::BTreeMap<_, _>>())?;
        }
        map.end()
    }
}

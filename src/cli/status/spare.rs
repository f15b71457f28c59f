//! The cluster's spare room.

use std::{collections::BTreeMap, io};

use serde::{Serialize, ser::SerializeMap};

use crate::cli::{
    line::{Line, styled},
    output::{BOLD, Table, change, exact, plural, rough},
    printer::Printer,
};
use autofission_core::{
    decide::Decisions,
    model::{Amounts, CPU, MEMORY, PODS},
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
    /// The part of that which replicas beyond max(1, `MinScale`) hold.
    borrowed: Amounts,
    free: Amounts,
}

impl Spare {
    pub fn of(decisions: &Decisions) -> Self {
        let entries = &decisions.snapshot().nodes;
        let mut spare = Self {
            all_nodes: entries.len(),
            borrowed: decisions.cluster.borrowed_and_free().borrowed,
            ..Self::default()
        };
        for entry in entries.iter().filter(|entry| entry.node.ready && !entry.node.cordoned) {
            spare.nodes += 1;
            spare.tainted += usize::from(!entry.node.taints.is_empty());
            spare.allocatable.add(&entry.node.allocatable);
            spare.others.add(&entry.pods.requested);
            for pod in
                entry.pods.of_functions.iter().filter(|pod| decisions.plans.managed.owns(pod))
            {
                spare.functions.add(pod.amounts());
                spare.others.subtract(pod.amounts());
            }
            for (resource, allocatable) in entry.node.allocatable.iter() {
                // One node's overcommitment takes nothing from another.
                let free = (allocatable - entry.pods.requested.of(resource)).max(0);
                spare.free.set(resource, spare.free.of(resource) + free);
            }
        }
        spare
    }

    fn columns(&self, with_borrowed: bool) -> Vec<(&'static str, &Amounts)> {
        let mut columns = vec![
            ("allocatable", &self.allocatable),
            ("others", &self.others),
            ("functions", &self.functions),
        ];
        if with_borrowed {
            columns.push(("borrowed", &self.borrowed));
        }
        columns.push(("free", &self.free));
        columns
    }

    pub fn write(
        &self,
        before: Option<&Self>,
        with_borrowed: bool,
        out: &mut Printer,
    ) -> io::Result<()> {
        let nodes =
            |spare: &Self| format!("{} of {}", spare.nodes, plural(spare.all_nodes, "node"));
        let tainted =
            if self.tainted > 0 { format!(" ({} tainted)", self.tainted) } else { String::new() };
        let nodes = change(before.map(nodes), nodes(self));
        out.paragraph(
            styled(BOLD, "Spare room "),
            Line::from("on ") + nodes + ", Ready and uncordoned" + tainted,
        )?;
        let columns = self.columns(with_borrowed);
        let titles: Vec<_> = columns.iter().map(|(name, _)| name.to_uppercase()).collect();
        let mut table =
            Table::new(["RESOURCE"].into_iter().chain(titles.iter().map(String::as_str)));
        for (resource, _) in self.allocatable.iter() {
            let mut row = vec![Line::from(&**resource)];
            for (column, (_, amounts)) in columns.iter().enumerate() {
                let amounts_before = before.map(|spare| spare.columns(with_borrowed)[column].1);
                let show = |amounts: &Amounts| rough(resource, amounts.of(resource));
                row.push(change(amounts_before.map(show), show(amounts)));
            }
            table.row(row);
        }
        if self.nodes > 0 {
            table.write(out, "  ")?;
        }
        let replicas = self.borrowed.of(&PODS);
        if replicas == 0 {
            return Ok(());
        }
        let [cpu, memory] =
            [&*CPU, &*MEMORY].map(|resource| rough(resource, self.borrowed.of(resource)));
        let text = format!(
            "cpu {cpu} and memory {memory}, by {} beyond the base.",
            plural(replicas, "replica")
        );
        out.paragraph(styled(BOLD, "Borrowed now: "), text)
    }
}

impl Serialize for Spare {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("nodes", &self.nodes)?;
        for (name, amounts) in self.columns(true) {
            let mut quantities = BTreeMap::new();
            for (resource, _) in self.allocatable.iter() {
                quantities.insert(resource, exact(resource, amounts.of(resource)));
            }
            map.serialize_entry(name, &quantities)?;
        }
        map.end()
    }
}

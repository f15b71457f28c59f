//! Free room, by node and resource.

use std::sync::Arc;

use super::count;
use crate::{
    fission::{Headroom, MinFree},
    ledger::NodeEntry,
    model::{Amounts, Name, Node},
};

/// A cell is negative where a node is overcommitted.
#[derive(Clone)]
pub struct Grid {
    columns: Arc<[Name]>,
    cells: Vec<i128>,
}

/// One Pod's requests, in the order of its amounts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Need(Vec<Part>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Part {
    resource: Name,
    /// `None` if no node has the resource.
    column: Option<usize>,
    amount: i128,
    headroom: Option<Headroom>,
}

impl Grid {
    pub fn new(nodes: &[NodeEntry]) -> Self {
        let mut columns = Vec::new();
        for (resource, _) in nodes.iter().flat_map(|host| host.node.allocatable.iter()) {
            if !columns.contains(resource) {
                columns.push(resource.clone());
            }
        }
        let mut cells = Vec::with_capacity(nodes.len() * columns.len());
        for NodeEntry { node, pods } in nodes {
            cells.extend(columns.iter().map(|r| node.allocatable.of(r) - pods.requested.of(r)));
        }
        Self { columns: columns.into(), cells }
    }

    pub fn need(&self, amounts: &Amounts, min_free: &MinFree) -> Need {
        let part = |(resource, amount): (&Name, i128)| Part {
            resource: resource.clone(),
            column: self.column(resource),
            amount,
            headroom: Some(min_free.get(resource)).filter(|some| *some != Headroom::default()),
        };
        Need(amounts.iter().map(part).collect())
    }

    pub fn free(&self, node: usize, resource: &Name) -> i128 {
        self.column(resource).map_or(0, |column| self.row(node)[column])
    }

    pub fn row(&self, node: usize) -> &[i128] {
        &self.cells[node * self.columns.len()..][..self.columns.len()]
    }

    pub fn has_columns_of(&self, other: &Self) -> bool {
        self.columns == other.columns
    }

    pub fn take(&mut self, node: usize, amounts: &Amounts) {
        self.shift(node, amounts, -1);
    }

    pub fn give_back(&mut self, node: usize, amounts: &Amounts) {
        self.shift(node, amounts, 1);
    }

    /// One node's room without some of its Pods.
    pub fn row_without<'a>(
        &self,
        node: usize,
        pods: impl Iterator<Item = &'a Amounts>,
    ) -> Vec<i128> {
        let mut row = self.row(node).to_vec();
        for amounts in pods {
            for (cell, resource) in row.iter_mut().zip(&*self.columns) {
                *cell += amounts.of(resource);
            }
        }
        row
    }

    fn shift(&mut self, node: usize, amounts: &Amounts, sign: i128) {
        for (resource, amount) in amounts.iter() {
            if let Some(column) = self.column(resource) {
                self.cells[node * self.columns.len() + column] += sign * amount;
            }
        }
    }

    fn column(&self, resource: &Name) -> Option<usize> {
        self.columns.iter().position(|column| column == resource)
    }
}

impl Need {
    pub fn fits(&self, row: &[i128], node: &Node) -> bool {
        self.0.iter().all(|part| part.spare(row, node) >= part.amount)
    }

    /// How many fit, and the position of the first resource that runs out.
    pub fn times(&self, row: &[i128], node: &Node) -> (u32, usize) {
        let mut fewest: Option<(u32, usize)> = None;
        for (at, part) in self.0.iter().enumerate() {
            let spare = part.spare(row, node);
            if spare < part.amount {
                return (0, at);
            }
            // Division in 128 bits is several times slower, and only absurd sums need it.
            let times = match (u64::try_from(spare), u64::try_from(part.amount)) {
                (Ok(spare), Ok(amount)) => count(spare / amount),
                _ => count(spare / part.amount),
            };
            if fewest.is_none_or(|(least, _)| times < least) {
                fewest = Some((times, at));
            }
        }
        fewest.unwrap_or_default()
    }
}

impl Part {
    fn spare(&self, row: &[i128], node: &Node) -> i128 {
        let free = self.column.map_or(0, |column| row[column]);
        match &self.headroom {
            None => free,
            Some(headroom) => free - headroom.of(node.allocatable.of(&self.resource)),
        }
    }
}

//! What no Pod has requested, by node and resource.

use std::sync::Arc;

use crate::{
    ledger::NodeEntry,
    model::{Amounts, Name},
};

/// A table with a row for each node. An amount is negative where a node is overcommitted.
#[derive(Clone)]
pub struct FreeResources {
    columns: Arc<[Name]>,
    amounts: Vec<i128>,
}

impl FreeResources {
    pub fn new(nodes: &[NodeEntry]) -> Self {
        let mut columns = Vec::new();
        for (resource, _) in nodes.iter().flat_map(|entry| entry.node.allocatable.iter()) {
            if !columns.contains(resource) {
                columns.push(resource.clone());
            }
        }
        let mut amounts = Vec::with_capacity(nodes.len() * columns.len());
        for NodeEntry { node, pods } in nodes {
            for resource in &columns {
                amounts.push(node.allocatable.of(resource) - pods.requested.of(resource));
            }
        }
        Self { columns: columns.into(), amounts }
    }

    pub fn get(&self, node_index: usize, resource: &Name) -> i128 {
        self.column(resource).map_or(0, |column| self.row(node_index)[column])
    }

    pub fn row(&self, node_index: usize) -> &[i128] {
        let start = node_index * self.columns.len();
        &self.amounts[start..start + self.columns.len()]
    }

    /// `None` if no node has the resource.
    pub fn column(&self, resource: &Name) -> Option<usize> {
        self.columns.iter().position(|column| column == resource)
    }

    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// Whether the node is overcommitted in any of these resources.
    pub fn is_short(&self, node_index: usize, requests: &Amounts) -> bool {
        requests.iter().any(|(resource, _)| self.get(node_index, resource) < 0)
    }

    pub fn has_same_columns(&self, other: &Self) -> bool {
        self.columns == other.columns
    }

    pub fn reserve(&mut self, node_index: usize, requests: &Amounts) {
        self.add(node_index, requests, -1);
    }

    pub fn release(&mut self, node_index: usize, requests: &Amounts) {
        self.add(node_index, requests, 1);
    }

    /// One node's row, as it would be without Pods of these requests.
    pub fn row_without<'a>(
        &self,
        node_index: usize,
        pods: impl Iterator<Item = &'a Amounts>,
    ) -> Vec<i128> {
        let mut row = self.row(node_index).to_vec();
        for requests in pods {
            for (free, resource) in row.iter_mut().zip(&*self.columns) {
                *free += requests.of(resource);
            }
        }
        row
    }

    fn add(&mut self, node_index: usize, requests: &Amounts, sign: i128) {
        for (resource, amount) in requests.iter() {
            if let Some(column) = self.column(resource) {
                self.amounts[node_index * self.columns.len() + column] += sign * amount;
            }
        }
    }
}

//! What no Pod has requested, by node and resource.

use std::sync::Arc;

use super::free_layout::{FreeLayout, RowLayout};
use crate::{
    ledger::NodeEntry,
    model::{Amounts, Name},
};

/// A table with a row for each node. An amount is negative where a node is overcommitted.
#[derive(Clone)]
pub struct FreeResources {
    layout: Arc<FreeLayout>,
    amounts: Vec<i128>,
}

impl FreeResources {
    pub fn new(nodes: &[NodeEntry]) -> Self {
        let layout = FreeLayout::new(nodes);
        let mut amounts = Vec::new();
        for (node_index, NodeEntry { node, pods }) in nodes.iter().enumerate() {
            for resource in layout.resources_of(node_index) {
                amounts.push(node.allocatable.of(resource) - pods.requested.of(resource));
            }
        }
        Self { layout: Arc::new(layout), amounts }
    }

    pub fn get(&self, node_index: usize, resource: &Name) -> i128 {
        self.column(resource).map_or(0, |column| self.in_column(node_index, column))
    }

    pub fn in_column(&self, node_index: usize, column: usize) -> i128 {
        let position = self.row_layout(node_index).position(column);
        position.map_or(0, |position| self.row(node_index)[position])
    }

    pub fn row(&self, node_index: usize) -> &[i128] {
        &self.amounts[self.layout.row_range(node_index)]
    }

    pub fn row_layout(&self, node_index: usize) -> RowLayout<'_> {
        self.layout.row(node_index)
    }

    /// `None` if no node has the resource.
    pub fn column(&self, resource: &Name) -> Option<usize> {
        self.layout.column(resource)
    }

    pub fn column_count(&self) -> usize {
        self.layout.column_count()
    }

    /// Whether the node is overcommitted in any of these resources.
    pub fn is_short(&self, node_index: usize, requests: &Amounts) -> bool {
        requests.iter().any(|(resource, _)| self.get(node_index, resource) < 0)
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
        for (resource, amount) in pods.flat_map(Amounts::iter) {
            if let Some(position) = self.position_in_row(node_index, resource) {
                row[position] += amount;
            }
        }
        row
    }

    fn add(&mut self, node_index: usize, requests: &Amounts, sign: i128) {
        let row_start = self.layout.row_range(node_index).start;
        for (resource, amount) in requests.iter() {
            if let Some(position) = self.position_in_row(node_index, resource) {
                self.amounts[row_start + position] += sign * amount;
            }
        }
    }

    fn position_in_row(&self, node_index: usize, resource: &Name) -> Option<usize> {
        self.row_layout(node_index).position(self.column(resource)?)
    }
}

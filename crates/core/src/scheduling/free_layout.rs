//! Where each node's amount of each resource lies in the table of free resources.
//!
//! Every row has the first few columns. Of the others it has only those that its node has or its
//! Pods request, so that resources of single nodes do not multiply with the number of nodes.

use std::ops::Range;

use crate::{
    ledger::NodeEntry,
    model::{HashMap, Name},
};

const MAX_COMMON_COLUMNS: usize = 16;

pub struct FreeLayout {
    /// By column.
    resources: Vec<Name>,
    /// The columns after the common ones.
    rare_by_resource: HashMap<Name, usize>,
    /// By node, sorted. Empty if all columns are common.
    rare_by_node: Vec<Vec<usize>>,
    /// By node, and then the table's end.
    row_starts: Vec<usize>,
}

/// The columns of one row.
#[derive(Clone, Copy)]
pub struct RowLayout<'a> {
    rare: &'a [usize],
}

impl RowLayout<'_> {
    /// In the row. `None` if it lacks the column.
    pub fn position(self, column: usize) -> Option<usize> {
        if column < MAX_COMMON_COLUMNS {
            return Some(column);
        }
        Some(MAX_COMMON_COLUMNS + self.rare.binary_search(&column).ok()?)
    }
}

impl FreeLayout {
    pub fn new(nodes: &[NodeEntry]) -> Self {
        let mut layout = Self {
            resources: Vec::new(),
            rare_by_resource: HashMap::default(),
            rare_by_node: Vec::new(),
            row_starts: vec![0],
        };
        for (resource, _) in nodes.iter().flat_map(|entry| entry.node.allocatable.iter()) {
            if layout.column(resource).is_none() {
                layout.add_column(resource);
            }
        }
        if !layout.rare_by_resource.is_empty() {
            layout.rare_by_node = nodes.iter().map(|entry| layout.rare_columns(entry)).collect();
        }
        let mut end = 0;
        for node_index in 0..nodes.len() {
            end += layout.common().len() + layout.row(node_index).rare.len();
            layout.row_starts.push(end);
        }
        layout
    }

    /// `None` if no node has the resource.
    pub fn column(&self, resource: &Name) -> Option<usize> {
        let common = self.common().iter().position(|name| name == resource);
        common.or_else(|| self.rare_by_resource.get(resource).copied())
    }

    pub fn column_count(&self) -> usize {
        self.resources.len()
    }

    pub fn row(&self, node_index: usize) -> RowLayout<'_> {
        RowLayout { rare: self.rare_by_node.get(node_index).map_or(&[], Vec::as_slice) }
    }

    /// In the table.
    pub fn row_range(&self, node_index: usize) -> Range<usize> {
        self.row_starts[node_index]..self.row_starts[node_index + 1]
    }

    /// In the order of the node's row.
    pub fn resources_of(&self, node_index: usize) -> impl Iterator<Item = &Name> {
        let rare = self.row(node_index).rare.iter().map(|column| &self.resources[*column]);
        self.common().iter().chain(rare)
    }

    fn common(&self) -> &[Name] {
        &self.resources[..self.resources.len().min(MAX_COMMON_COLUMNS)]
    }

    fn add_column(&mut self, resource: &Name) {
        if self.resources.len() >= MAX_COMMON_COLUMNS {
            self.rare_by_resource.insert(resource.clone(), self.resources.len());
        }
        self.resources.push(resource.clone());
    }

    fn rare_columns(&self, NodeEntry { node, pods }: &NodeEntry) -> Vec<usize> {
        let mut columns = Vec::new();
        for (resource, _) in node.allocatable.iter().chain(pods.requested.iter()) {
            columns.extend(self.rare_by_resource.get(resource));
        }
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

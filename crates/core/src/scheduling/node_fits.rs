//! One Pod's fit on every node, with its totals.

use std::sync::OnceLock;

use fixedbitset::FixedBitSet;

use super::node_fit::{FitLimit, NodeFit};

/// The count, and the limit's position in the totals. That is a third of a [`NodeFit`]'s size, and
/// hundreds are cached for each node.
type StoredFit = (u32, u32);

pub struct NodeFits {
    by_node: Vec<StoredFit>,
    totals: FitTotals,
    usable: OnceLock<FixedBitSet>,
}

impl NodeFits {
    pub fn get(&self, node_index: usize) -> NodeFit {
        let (count, position) = self.by_node[node_index];
        NodeFit { count, limit: self.totals.limits[position as usize].limit }
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeFit> {
        (0..self.by_node.len()).map(|node_index| self.get(node_index))
    }

    pub fn totals(&self) -> &FitTotals {
        &self.totals
    }

    pub fn usable_nodes(&self) -> &FixedBitSet {
        self.usable.get_or_init(|| {
            let mut usable = FixedBitSet::with_capacity(self.by_node.len());
            for (node_index, fit) in self.iter().enumerate() {
                usable.set(node_index, fit.is_usable());
            }
            usable
        })
    }
}

impl FromIterator<NodeFit> for NodeFits {
    fn from_iter<I: IntoIterator<Item = NodeFit>>(fits: I) -> Self {
        let mut totals = FitTotals::default();
        let by_node = fits.into_iter().map(|fit| (fit.count, totals.add(fit))).collect();
        Self { by_node, totals, usable: OnceLock::new() }
    }
}

#[derive(Clone, Default)]
pub struct FitTotals {
    pub replicas: u64,
    /// Each limit that was ever met. There are only a few.
    limits: Vec<LimitTotal>,
}

#[derive(Clone)]
struct LimitTotal {
    limit: FitLimit,
    nodes: usize,
}

impl FitTotals {
    /// Returns the position of its limit.
    pub fn add(&mut self, fit: NodeFit) -> u32 {
        self.replicas += u64::from(fit.count);
        let mut position = 0;
        for total in &mut self.limits {
            if total.limit == fit.limit {
                total.nodes += 1;
                return position;
            }
            position += 1;
        }
        self.limits.push(LimitTotal { limit: fit.limit, nodes: 1 });
        position
    }

    pub fn remove(&mut self, fit: NodeFit) {
        self.replicas -= u64::from(fit.count);
        if let Some(total) = self.limits.iter_mut().find(|total| total.limit == fit.limit) {
            total.nodes -= 1;
        }
    }

    pub fn nodes_limited_by(&self, limit: FitLimit) -> usize {
        self.limits.iter().find(|total| total.limit == limit).map_or(0, |total| total.nodes)
    }
}

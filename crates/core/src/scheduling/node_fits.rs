//! One Pod's fit on every node, with its totals.

use std::sync::{Arc, OnceLock};

use fixedbitset::FixedBitSet;

use super::node_fit::{FitLimit, NodeFit};

/// A pass copies only the chunks that it changes. Whole copies were 4 MiB for each cache of 100
/// shapes on 5,000 nodes.
const NODES_PER_CHUNK: usize = 128;

/// The count, and the limit's position in the totals. That is a third of a [`NodeFit`]'s size, and
/// hundreds are cached for each node.
type StoredFit = (u32, u32);

#[derive(Clone, Default)]
pub struct NodeFits {
    chunks: Vec<Arc<[StoredFit]>>,
    totals: FitTotals,
    usable: OnceLock<FixedBitSet>,
}

impl NodeFits {
    pub fn get(&self, node_index: usize) -> NodeFit {
        let chunk = &self.chunks[node_index / NODES_PER_CHUNK];
        let (count, position) = chunk[node_index % NODES_PER_CHUNK];
        NodeFit { count, limit: self.totals.limits[position as usize].limit }
    }

    pub fn set(&mut self, node_index: usize, fit: NodeFit) {
        let old = self.get(node_index);
        if fit == old {
            return;
        }
        self.totals.remove(old);
        let chunk = Arc::make_mut(&mut self.chunks[node_index / NODES_PER_CHUNK]);
        chunk[node_index % NODES_PER_CHUNK] = (fit.count, self.totals.add(fit));
        if let Some(usable) = self.usable.get_mut() {
            usable.set(node_index, fit.is_usable());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeFit> {
        (0..self.len()).map(|node_index| self.get(node_index))
    }

    pub fn totals(&self) -> &FitTotals {
        &self.totals
    }

    pub fn usable_nodes(&self) -> &FixedBitSet {
        self.usable.get_or_init(|| {
            let mut usable = FixedBitSet::with_capacity(self.len());
            for (node_index, fit) in self.iter().enumerate() {
                usable.set(node_index, fit.is_usable());
            }
            usable
        })
    }

    fn len(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.len()).sum()
    }
}

impl FromIterator<NodeFit> for NodeFits {
    fn from_iter<I: IntoIterator<Item = NodeFit>>(fits: I) -> Self {
        let mut totals = FitTotals::default();
        let nodes: Vec<_> = fits.into_iter().map(|fit| (fit.count, totals.add(fit))).collect();
        let chunks = nodes.chunks(NODES_PER_CHUNK).map(Arc::from).collect();
        Self { chunks, totals, usable: OnceLock::new() }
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fit(count: u32) -> NodeFit {
        NodeFit { count, limit: FitLimit::Resource(count as usize % 2) }
    }

    proptest! {
        #[test]
        fn a_changed_copy_is_like_a_new_list_and_leaves_the_original(
            counts in prop::collection::vec(0..3_u32, 1..3 * NODES_PER_CHUNK),
            changes in prop::collection::vec((any::<prop::sample::Index>(), 0..3_u32), 0..20),
        ) {
            let before: Vec<_> = counts.into_iter().map(fit).collect();
            let original: NodeFits = before.iter().copied().collect();
            original.usable_nodes();
            let mut copy = original.clone();
            let mut after = before.clone();
            for (node, count) in changes {
                let node_index = node.index(after.len());
                after[node_index] = fit(count);
                copy.set(node_index, fit(count));
            }
            let new: NodeFits = after.iter().copied().collect();
            prop_assert_eq!(original.iter().collect::<Vec<_>>(), before);
            prop_assert_eq!(copy.iter().collect::<Vec<_>>(), after);
            prop_assert_eq!(copy.usable_nodes(), new.usable_nodes());
            prop_assert_eq!(copy.totals().replicas, new.totals().replicas);
        }
    }
}

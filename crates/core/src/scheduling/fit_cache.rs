//! The fits that Functions with like replicas share, and that one pass hands to the next.
//!
//! They are those of the rules that read no other Pod, and are found by the rules' signatures.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::{
    filter::{Context, Filter, NodeInfo},
    filter_set::NodeFilters,
    memo::{MAX_ENTRIES, Memo},
    node_fit::NodeFit,
    node_fits::NodeFits,
    signature::Signature,
};

/// For all simulations together, of which a few waiting Pods on a few nodes can make hundreds.
const MAX_ENTRIES_IN_ALL: usize = 4096;

/// What a cached fit follows from.
pub struct CacheableFilters<'a> {
    pub node_filters: &'a NodeFilters,
    /// Of these, only `max_replicas` counts.
    pub local_filters: Vec<&'a dyn Filter>,
}

impl CacheableFilters<'_> {
    pub fn fit(&self, context: &Context, node: &NodeInfo) -> NodeFit {
        match self.node_filters.filter_node(context, node) {
            Ok(()) => self.max_replicas(node),
            Err(limit) => NodeFit::none(limit),
        }
    }

    fn max_replicas(&self, node: &NodeInfo) -> NodeFit {
        let mut lowest = self.node_filters.max_replicas(node);
        for filter in &self.local_filters {
            if let Some(fit) = filter.max_replicas(node)
                && fit.count <= lowest.count
            {
                lowest = fit;
            }
        }
        lowest
    }

    fn signatures(&self) -> Option<Vec<Signature>> {
        let mut signatures = self.node_filters.signatures()?;
        for filter in &self.local_filters {
            signatures.push(filter.signature()?);
        }
        Some(signatures)
    }
}

/// For one simulation.
#[derive(Default)]
pub struct FitCache {
    fits: Memo<Vec<Signature>, NodeFits>,
    /// The nodes that pass `filter_node`, which replicas of many sizes have in common.
    feasible_nodes: Memo<Vec<Signature>, FixedBitSet>,
    inherited: Memo<Vec<Signature>, NodeFits>,
    /// Those for which the inherited fits no longer hold.
    changed_nodes: Vec<usize>,
}

impl FitCache {
    /// One for each.
    pub fn for_simulations(count: usize) -> Vec<Self> {
        let max_entries = (MAX_ENTRIES_IN_ALL / count.max(1)).min(MAX_ENTRIES);
        let cache = |_| Self {
            fits: Memo::with_max_entries(max_entries),
            feasible_nodes: Memo::with_max_entries(max_entries),
            ..Self::default()
        };
        (0..count).map(cache).collect()
    }

    /// The nodes and the resources must be at the same positions in both.
    pub fn inherit(&mut self, earlier: &Self, changed_nodes: Vec<usize>) {
        self.inherited = earlier.fits.clone();
        self.changed_nodes = changed_nodes;
    }

    pub(super) fn get(&self, context: &Context, filters: &CacheableFilters) -> Arc<NodeFits> {
        let Some(signatures) = filters.signatures() else {
            return Arc::new(self.compute(context, filters));
        };
        self.fits.get_or_compute(&signatures, || {
            let Some(inherited) = self.inherited.remove(&signatures) else {
                return self.compute(context, filters);
            };
            let mut fits = Arc::unwrap_or_clone(inherited);
            for node_index in &self.changed_nodes {
                fits.set(*node_index, filters.fit(context, &context.node(*node_index)));
            }
            fits
        })
    }

    fn compute(&self, context: &Context, filters: &CacheableFilters) -> NodeFits {
        let feasible = self.feasible_nodes(context, filters.node_filters);
        let fit_on = |node_index| {
            let node = context.node(node_index);
            if feasible.contains(node_index) {
                filters.max_replicas(&node)
            } else {
                filters.fit(context, &node)
            }
        };
        (0..context.cluster.node_count()).map(fit_on).collect()
    }

    fn feasible_nodes(&self, context: &Context, filters: &NodeFilters) -> Arc<FixedBitSet> {
        let compute = || {
            let nodes = 0..context.cluster.node_count();
            nodes
                .filter(|index| filters.filter_node(context, &context.node(*index)).is_ok())
                .collect()
        };
        match filters.node_signatures() {
            Some(signatures) => self.feasible_nodes.get_or_compute(&signatures, compute),
            None => Arc::new(compute()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hundreds_of_simulations_share_one_limit() {
        let caches = FitCache::for_simulations(600);
        for cache in &caches {
            for shape in 0..20 {
                cache.fits.get_or_compute(&vec![Signature::of(shape)], NodeFits::default);
            }
        }
        let entries: usize = caches.iter().map(|cache| cache.fits.len()).sum();
        assert!((600..=MAX_ENTRIES_IN_ALL).contains(&entries), "{entries}");
    }
}

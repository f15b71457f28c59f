//! The fits that Functions with like replicas share.
//!
//! They are those of the rules that read no other Pod, and are found by the rules' signatures.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::{
    filter::{Context, Filter, NodeInfo},
    filter_set::NodeFilters,
    memo::Memo,
    node_fit::NodeFit,
    node_fits::NodeFits,
    signature::Signature,
};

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

/// It holds while the room is unchanged.
#[derive(Default)]
pub struct FitCache {
    fits: Memo<Vec<Signature>, NodeFits>,
    /// The nodes that pass `filter_node`, which replicas of many sizes have in common.
    feasible_nodes: Memo<Vec<Signature>, FixedBitSet>,
}

impl FitCache {
    pub(super) fn get(&self, context: &Context, filters: &CacheableFilters) -> Arc<NodeFits> {
        match filters.signatures() {
            Some(signatures) => {
                self.fits.get_or_compute(&signatures, || self.compute(context, filters))
            }
            None => Arc::new(self.compute(context, filters)),
        }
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

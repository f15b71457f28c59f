//! All rules together, prepared for one Pod.
//!
//! A Pod may go on a node if both its [`NodeFilters`] and its [`PodFilters`] accept that. They are
//! apart because the first never change, and the second cost more to prepare.

use std::ops::Range;

use super::filters::PLUGINS;
use crate::{
    fission::LARGEST_SCALE,
    model::PodInfo,
    scheduling::{
        filter::{Context, Dependency, Effect, Filter, Input, Locality, NodeInfo},
        index::ClusterIndex,
        node_fit::{FitLimit, NodeFit},
        signature::Signature,
    },
};

/// The rules that read no other Pod.
#[derive(Clone, Default)]
pub struct NodeFilters {
    of_node: Vec<Box<dyn Filter>>,
    of_resources: Vec<Box<dyn Filter>>,
}

impl NodeFilters {
    pub fn new(context: &Context, pod: &PodInfo) -> Self {
        let mut filters = Self::default();
        for plugin in PLUGINS {
            let list = match (plugin.input)() {
                Input::Node => &mut filters.of_node,
                Input::FreeResources => &mut filters.of_resources,
                Input::Pods => continue,
            };
            list.extend((plugin.pre_filter)(context, pod));
        }
        filters
    }

    pub fn accept(&self, context: &Context, node: &NodeInfo) -> bool {
        // Most nodes of a search fail on resources, which are also the quickest to check.
        self.has_room(context, node) && self.filter_node(context, node).is_ok()
    }

    pub fn has_room(&self, context: &Context, node: &NodeInfo) -> bool {
        self.of_resources.iter().all(|filter| filter.filter(context, node).is_ok())
    }

    pub fn filter_node(&self, context: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        self.of_node.iter().try_for_each(|filter| filter.filter(context, node))
    }

    /// How many such Pods the node's free resources hold.
    pub fn max_replicas(&self, node: &NodeInfo) -> NodeFit {
        let mut lowest: Option<NodeFit> = None;
        for filter in &self.of_resources {
            if let Some(fit) = filter.max_replicas(node)
                && lowest.is_none_or(|lowest| fit.count < lowest.count)
            {
                lowest = Some(fit);
            }
        }
        lowest.unwrap_or(NodeFit { count: LARGEST_SCALE, limit: FitLimit::OtherReplicas })
    }

    /// The nodes that are worth asking.
    pub fn candidates(&self, cluster: &ClusterIndex) -> Range<usize> {
        let Some(name) = self.of_node.iter().find_map(|filter| filter.only_node()) else {
            return 0..cluster.node_count();
        };
        match cluster.snapshot.position(name) {
            Some(node_index) => node_index..node_index + 1,
            None => 0..0,
        }
    }

    /// `None` if a rule allows no caching, as for the method below.
    pub fn signatures(&self) -> Option<Vec<Signature>> {
        self.of_node.iter().chain(&self.of_resources).map(|filter| filter.signature()).collect()
    }

    pub fn node_signatures(&self) -> Option<Vec<Signature>> {
        self.of_node.iter().map(|filter| filter.signature()).collect()
    }

    /// For use on nodes that are known to pass `filter_node`.
    pub fn into_resource_filters(self) -> Self {
        Self { of_node: Vec::new(), of_resources: self.of_resources }
    }
}

/// The rules that read other Pods.
#[derive(Clone, Default)]
pub struct PodFilters(Vec<PodFilter>);

#[derive(Clone)]
struct PodFilter {
    plugin_index: usize,
    filter: Box<dyn Filter>,
}

impl PodFilters {
    pub fn new(context: &Context, pod: &PodInfo) -> Self {
        let mut filters = Self::default();
        filters.prepare_for(context, pod);
        filters
    }

    /// Keeps each filter that is valid for the next Pod too. Returns whether that is all of them.
    pub fn prepare_for(&mut self, context: &Context, next: &PodInfo) -> bool {
        let mut previous = std::mem::take(&mut self.0).into_iter().peekable();
        let mut unchanged = true;
        for (plugin_index, plugin) in PLUGINS.iter().enumerate() {
            if (plugin.input)() != Input::Pods {
                continue;
            }
            match previous.next_if(|old| old.plugin_index == plugin_index) {
                Some(old) if old.filter.is_valid_for(context, next) => self.0.push(old),
                old => {
                    let new = (plugin.pre_filter)(context, next);
                    unchanged &= old.is_none() && new.is_none();
                    self.0.extend(new.map(|filter| PodFilter { plugin_index, filter }));
                }
            }
        }
        unchanged
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Filter> {
        self.0.iter().map(|entry| &*entry.filter)
    }

    pub fn filter(&self, context: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        self.iter().try_for_each(|filter| filter.filter(context, node))
    }

    pub fn add_pod(&mut self, cluster: &ClusterIndex, pod: &PodInfo, node_index: usize) -> Effect {
        let mut effect = Effect::OnlyRejects;
        for entry in &mut self.0 {
            if entry.filter.add_pod(cluster, pod, node_index) == Effect::MayAccept {
                effect = Effect::MayAccept;
            }
        }
        effect
    }

    /// Whether a Pod bears on its own node only, under every rule.
    pub fn are_local(&self) -> bool {
        self.iter().all(|filter| matches!(filter.locality(), Locality::Node { .. }))
    }

    /// `None` unless the rules are local and all allow caching.
    pub fn local_signatures(&self) -> Option<Vec<Signature>> {
        if self.are_local() { self.iter().map(Filter::signature).collect() } else { None }
    }

    /// How some Pods, each with its filters, bear on each other.
    pub fn dependencies(cluster: &ClusterIndex, pods: &[(&PodInfo, &Self)]) -> Vec<Dependency> {
        let infos: Vec<_> = pods.iter().map(|(info, _)| *info).collect();
        let mut dependencies = Vec::new();
        for (plugin_index, plugin) in PLUGINS.iter().enumerate() {
            if let Some(declared) = (plugin.dependencies)(cluster, &infos) {
                dependencies.extend(declared);
                continue;
            }
            let under_rule = (0..pods.len()).filter(|position| pods[*position].1.has(plugin_index));
            let of: Vec<_> = under_rule.collect();
            if !of.is_empty() {
                dependencies.push(Dependency { of, on: (0..pods.len()).collect() });
            }
        }
        dependencies
    }

    fn has(&self, plugin_index: usize) -> bool {
        self.0.iter().any(|entry| entry.plugin_index == plugin_index)
    }
}

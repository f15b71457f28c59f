//! Assumes each Pod on the first node that accepts it.

use std::{ops::Range, sync::Arc};

use crate::{
    model::{HashMap, Pod, PodInfo, Shared},
    scheduling::{
        filter::{Context, Effect},
        filter_set::{NodeFilters, PodFilters},
        index::ClusterIndex,
        signature::Signature,
        simulation::Simulation,
    },
};

/// The simulation may only lose room while this lives.
pub struct FirstFit<'a> {
    cluster: &'a ClusterIndex,
    searches: Vec<Search>,
    by_signatures: HashMap<Vec<Signature>, usize>,
    by_template: HashMap<Shared<PodInfo>, usize>,
}

/// For all Pods with the same node filters. A node that these reject is never asked again.
struct Search {
    filters: NodeFilters,
    nodes: Range<usize>,
}

/// For consecutive Pods under the same rules.
#[derive(Default)]
struct Cursor {
    search_index: usize,
    filters: PodFilters,
    /// Every node before it has been rejected.
    next_node: usize,
}

impl<'a> FirstFit<'a> {
    pub fn new(cluster: &'a ClusterIndex) -> Self {
        Self {
            cluster,
            searches: Vec::new(),
            by_signatures: HashMap::default(),
            by_template: HashMap::default(),
        }
    }

    /// Whether any node would take the Pod, other Pods' rules aside.
    pub fn has_candidates(&mut self, simulation: &Simulation, pod: &Pod) -> bool {
        let search_index = self.advance_search(&Context::new(self.cluster, simulation), pod);
        !self.searches[search_index].nodes.is_empty()
    }

    pub fn assume_all(&mut self, simulation: &mut Simulation, pods: &[&Arc<Pod>]) {
        // A Pod may have been waiting for the company of a later one.
        let to_retry = self.assume_each(simulation, pods);
        self.assume_each(simulation, &to_retry);
    }

    /// Returns the Pods that found no node, and that a later Pod could help.
    fn assume_each<'p>(
        &mut self,
        simulation: &mut Simulation,
        pods: &[&'p Arc<Pod>],
    ) -> Vec<&'p Arc<Pod>> {
        let mut to_retry = Vec::new();
        let mut cursor = Cursor::default();
        for &pod in pods {
            let context = Context::new(self.cluster, simulation);
            let search_index = self.advance_search(&context, pod);
            let search = &self.searches[search_index];
            if search.nodes.is_empty() {
                continue;
            }
            let same_filters = cursor.filters.prepare_for(&context, &pod.info);
            if !same_filters || cursor.search_index != search_index {
                cursor.search_index = search_index;
                cursor.next_node = 0;
            }
            let mut nodes = search.nodes.start.max(cursor.next_node)..search.nodes.end;
            let found = nodes.find(|node_index| {
                let node = context.node(*node_index);
                cursor.filters.filter(&context, &node).is_ok()
                    && search.filters.accept(&context, &node)
            });
            cursor.next_node = found.unwrap_or(search.nodes.end);

            if let Some(node_index) = found {
                simulation.assume(pod, node_index);
                let effect = cursor.filters.add_pod(self.cluster, &pod.info, node_index);
                if effect == Effect::MayAccept {
                    cursor.next_node = 0;
                }
            } else if !cursor.filters.are_local() {
                to_retry.push(pod);
            }
        }
        to_retry
    }

    /// Moves the Pod's search to the first node that its node filters accept, and returns its index.
    fn advance_search(&mut self, context: &Context, pod: &Pod) -> usize {
        let search_index = self.search_for(context, &pod.info);
        let Search { filters, nodes } = &mut self.searches[search_index];
        let first = nodes.clone().find(|index| filters.accept(context, &context.node(*index)));
        nodes.start = first.unwrap_or(nodes.end);
        search_index
    }

    fn search_for(&mut self, context: &Context, pod: &Shared<PodInfo>) -> usize {
        if let Some(search_index) = self.by_template.get(pod) {
            return *search_index;
        }
        let filters = NodeFilters::new(context, pod);
        let new_index = self.searches.len();
        let search_index = match filters.signatures() {
            Some(signatures) => *self.by_signatures.entry(signatures).or_insert(new_index),
            None => new_index,
        };
        if search_index == new_index {
            self.searches.push(Search { nodes: filters.candidates(self.cluster), filters });
        }
        self.by_template.insert(pod.clone(), search_index);
        search_index
    }
}

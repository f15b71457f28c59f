//! Follows every choice of node that the scheduler has for a few waiting Pods.

use std::sync::Arc;

use crate::{
    model::{HashSet, Pod},
    scheduling::{
        filter::Context,
        filter_set::{NodeFilters, PodFilters},
        index::ClusterIndex,
        simulation::Simulation,
    },
};

const MAX_PODS: usize = 16;
const MAX_STATES: usize = 600;
const MAX_STATES_TIMES_NODES: usize = 8192;
/// Each state has its own table of free resources.
const MAX_STATES_TIMES_AMOUNTS: usize = 64 * MAX_STATES_TIMES_NODES;

/// A Pod on a node. Pods of one template are interchangeable, so each is named by the first of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Choice {
    template: usize,
    node_index: usize,
}

/// A Pod that has no node yet.
#[derive(Clone, Copy)]
struct Queued<'a> {
    template: usize,
    pod: &'a Arc<Pod>,
}

/// Every end state that the scheduler can reach, or `None` if they are too many. `pods` are in the
/// order of their priority.
pub fn follow(
    cluster: &ClusterIndex,
    start: &Simulation,
    pods: &[&Arc<Pod>],
) -> Option<Vec<Simulation>> {
    if pods.len() > MAX_PODS {
        return None;
    }
    let budget = (MAX_STATES_TIMES_NODES / cluster.node_count().max(1))
        .min(MAX_STATES_TIMES_AMOUNTS / start.free.amount_count().max(1))
        .clamp(1, MAX_STATES);
    let mut queue = Vec::new();
    for &pod in pods {
        let template = pods.iter().position(|other| other.info == pod.info)?;
        queue.push(Queued { template, pod });
    }

    // A state is its choices, sorted.
    let mut unexplored = vec![Vec::<Choice>::new()];
    let mut seen = HashSet::default();
    let mut end_states = Vec::new();
    while let Some(state) = unexplored.pop() {
        let mut simulation = start.clone();
        let mut remaining = queue.clone();
        for choice in &state {
            let position = remaining.iter().position(|pod| pod.template == choice.template)?;
            simulation.assume(remaining.remove(position).pod, choice.node_index);
        }
        let mut is_end_state = true;
        for choice in next_choices(Context::new(cluster, &simulation), &remaining, budget)? {
            is_end_state = false;
            let mut next = state.clone();
            next.insert(next.partition_point(|earlier| *earlier < choice), choice);
            if seen.insert(next.clone()) {
                unexplored.push(next);
            }
            if seen.len() > budget {
                return None;
            }
        }
        if is_end_state {
            end_states.push(simulation);
        }
    }
    Some(end_states)
}

/// The choices for the Pods of the highest priority that has any. `None` if one Pod alone has more
/// than the budget.
fn next_choices(context: Context, remaining: &[Queued], budget: usize) -> Option<Vec<Choice>> {
    let mut choices = Vec::new();
    for same_priority in remaining.chunk_by(|a, b| a.pod.info.priority == b.pod.info.priority) {
        for &Queued { template, pod } in same_priority {
            let node_filters = NodeFilters::new(&context, &pod.info);
            let pod_filters = PodFilters::new(&context, &pod.info);
            let choices_before = choices.len();
            for node_index in node_filters.candidates(context.cluster) {
                let node = context.node(node_index);
                if node_filters.accept(&context, &node)
                    && pod_filters.filter(&context, &node).is_ok()
                {
                    choices.push(Choice { template, node_index });
                }
                if choices.len() - choices_before > budget {
                    return None;
                }
            }
        }
        if !choices.is_empty() {
            break;
        }
    }
    Some(choices)
}

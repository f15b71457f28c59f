//! Counts replicas by placing each in turn, where the rules allow no arithmetic.

use super::{
    filter::Context,
    filter_set::PodFilters,
    node_fit::{FitLimit, NodeFit},
};
use crate::model::PodInfo;

/// Ten times the Pods of the largest cluster. Only nodes with absurd Pod limits get that far.
pub const MAX_PLACED_REPLICAS: usize = 1_500_000;

/// Goes round the nodes, as the scheduler spreads a Deployment, and lowers each fit to what it took.
pub fn place(context: &Context, replica: &PodInfo, mut filters: PodFilters, fits: &mut [NodeFit]) {
    let mut with_room = Vec::new();
    for (node_index, fit) in fits.iter().enumerate() {
        if !fit.is_feasible() {
            // These replicas stay where they run.
            for _ in 0..fit.count {
                filters.add_pod(context.cluster, replica, node_index);
            }
        } else if fit.count > 0 {
            with_room.push(node_index);
        }
    }

    let mut placed = vec![0; fits.len()];
    let mut total = 0;
    loop {
        let total_before = total;
        for &node_index in &with_room {
            if filters.filter(context, &context.node(node_index)).is_ok() {
                filters.add_pod(context.cluster, replica, node_index);
                placed[node_index] += 1;
                total += 1;
            }
        }
        with_room.retain(|node_index| placed[*node_index] < fits[*node_index].count);
        if total == total_before || total >= MAX_PLACED_REPLICAS {
            break;
        }
    }

    for node_index in with_room {
        let count = placed[node_index];
        fits[node_index] = match filters.filter(context, &context.node(node_index)) {
            Err(limit) if count == 0 => NodeFit::none(limit),
            _ => NodeFit { count, limit: FitLimit::OtherReplicas },
        };
    }
}

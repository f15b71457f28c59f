//! `TaintToleration` and `NodeAffinity`: the preferences that depend on the Node alone.

use super::weight::{MAX_SCORE, NODE_AFFINITY, TAINT_TOLERATION};
use crate::{
    model::{Node, PodInfo},
    scheduling::{index::ClusterIndex, node_fit::saturating_count},
};

/// Nodes lose by their `PreferNoSchedule` taints that the Pod does not tolerate.
pub fn add_taint_scores(
    cluster: &ClusterIndex,
    pod: &PodInfo,
    nodes: &[usize],
    totals: &mut [i64],
) {
    let rules = &pod.placement.nodes;
    let untolerated = |node: &Node| {
        let taints = node.soft_taints.iter();
        let taints =
            taints.filter(|taint| !rules.tolerates(&taint.key, &taint.value, &taint.effect));
        i64::from(saturating_count(taints.count()))
    };
    let counts: Vec<_> = nodes.iter().map(|index| untolerated(cluster.node(*index))).collect();
    add_normalized(&counts, -TAINT_TOLERATION, totals);
}

/// Nodes gain by the weights of the preferred terms that they match.
pub fn add_affinity_scores(
    cluster: &ClusterIndex,
    pod: &PodInfo,
    nodes: &[usize],
    totals: &mut [i64],
) {
    let Some(preferences) = &pod.placement.preferences else { return };
    let matched_weight = |node: &Node| {
        let terms = preferences.node_terms.iter();
        let matched = terms.filter(|(_, term)| term.matches(&node.name, &node.labels));
        matched.map(|(weight, _)| i64::from(*weight)).sum()
    };
    let weights: Vec<_> = nodes.iter().map(|index| matched_weight(cluster.node(*index))).collect();
    add_normalized(&weights, NODE_AFFINITY, totals);
}

/// The largest value counts as the full score.
fn add_normalized(values: &[i64], weight: i64, totals: &mut [i64]) {
    let largest = values.iter().copied().max().unwrap_or(0);
    if largest <= 0 {
        return;
    }
    for (total, value) in totals.iter_mut().zip(values) {
        *total += weight * (MAX_SCORE * value / largest);
    }
}

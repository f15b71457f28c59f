//! No replica ends for nothing: which Pods start, and exactly which replicas end for them.
//!
//! Each scenario runs under the chart's own arguments and RBAC, with tiers and without.

mod fair_share;
mod held_hpas;
mod pods;
mod policy;
mod quotas;
mod rejection;
mod rollout;
mod tenant;

use super::install::Chart;
use serde_json::json;
use tenant::{Scenario, run_side_by_side};
use test_support::Object;

const WITH_DEFAULT_VALUES: &[Scenario] = &[
    ("three", pods::three_functions_give_one_replica_each),
    ("pinned", pods::replicas_end_on_the_node_that_the_pod_needs),
    ("one-zone", pods::none_ends_where_the_last_replica_would_still_bar_the_pod),
    ("two-zones", pods::the_zone_with_the_fewest_replicas_is_cleared),
    ("limits", rejection::by_a_quota_on_limits),
    ("minimum", rejection::by_a_limit_range),
    ("class", rejection::for_a_deleted_priority_class),
    ("update", rollout::a_code_update_completes_on_full_nodes),
    ("managed", quotas::a_managed_function_cold_starts),
    ("unmanaged", quotas::an_unmanaged_function_cold_starts),
    ("service", quotas::a_service_scales),
];

/// Fair shares would even out what these leave.
const WITH_INDEPENDENT_SHARING: &[Scenario] = &[
    ("nominated", pods::a_nominated_pod_is_charged_once),
    ("equals", pods::a_preempted_function_keeps_one_replica),
];

const WITH_FAIR_SHARING: &[Scenario] = &[
    ("cpu-first", fair_share::the_cpu_heavy_function_comes_first),
    ("memory-first", fair_share::the_memory_heavy_function_comes_first),
];

const WITH_A_LONG_YIELD: &[Scenario] = &[("edit", policy::an_edit_cuts_only_to_its_own_bound)];

const WITH_CEILINGS_IN_HPAS: &[Scenario] = &[
    ("reset", held_hpas::a_reset_is_undone_and_the_function_is_never_written),
    ("leaving", held_hpas::a_soft_gate_and_opting_out_put_max_scale_back),
    ("others", held_hpas::the_minimum_and_other_hpas_are_left_alone),
    ("pinned", pods::replicas_end_on_the_node_that_the_pod_needs),
    ("update", rollout::a_code_update_completes_on_full_nodes),
    ("cpu-first", fair_share::the_cpu_heavy_function_comes_first),
];

fn without_tiers() -> Chart {
    Chart { tiers: false, ..Chart::default() }
}

fn sharing_fairly(chart: Chart) -> Chart {
    Chart { values: chart.values.with(json!({"controller": {"sharing": "fair"}})), ..chart }
}

fn run_independently(chart: Chart, others: &[Scenario]) {
    let values = chart.values.with(json!({"controller": {"sharing": "independent"}}));
    run_side_by_side(&Chart { values, ..chart }, &[WITH_INDEPENDENT_SHARING, others].concat());
}

fn yielding_late(chart: Chart) -> Chart {
    Chart { values: chart.values.with(json!({"controller": {"yieldSeconds": 600}})), ..chart }
}

#[test]
fn the_fewest_replicas_end_with_tiers() {
    run_side_by_side(&Chart::default(), WITH_DEFAULT_VALUES);
}

#[test]
fn a_preemption_ends_no_other_replica() {
    run_independently(Chart::default(), &[]);
}

#[test]
fn the_fewest_replicas_end_without_tiers() {
    run_independently(without_tiers(), WITH_DEFAULT_VALUES);
}

#[test]
fn the_fewest_replicas_end_without_tiers_in_the_runtime_class() {
    run_independently(Chart { fission_values: true, ..without_tiers() }, WITH_DEFAULT_VALUES);
}

#[test]
fn fair_shares_are_reached_with_tiers() {
    run_side_by_side(&sharing_fairly(Chart::default()), WITH_FAIR_SHARING);
}

#[test]
fn fair_shares_are_reached_without_tiers() {
    run_side_by_side(&sharing_fairly(without_tiers()), WITH_FAIR_SHARING);
}

#[test]
fn an_edit_hastens_no_cut_with_tiers() {
    run_side_by_side(&yielding_late(Chart::default()), WITH_A_LONG_YIELD);
}

#[test]
fn an_edit_hastens_no_cut_without_tiers() {
    run_side_by_side(&yielding_late(without_tiers()), WITH_A_LONG_YIELD);
}

#[test]
fn claims_and_shares_are_served_through_hpas() {
    let chart = sharing_fairly(Chart::default());
    let values = chart.values.with(json!({"controller": {"writeTo": "hpa"}}));
    run_side_by_side(&Chart { values, ..chart }, WITH_CEILINGS_IN_HPAS);
}

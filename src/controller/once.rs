//! `--once`: one list, and every difference written.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{
    events::FunctionEvent,
    function_state::{Action, FunctionState},
    held_hpa::hpas_out_of_reach,
    hpa_corrections::Correction,
    in_flight::InFlight,
    priority::priority_warning,
    reconciler::send,
    restore,
    weights::WeightWarnings,
    writer::{MAX_CONCURRENT_PATCHES, PatchResult, Writer},
};
use crate::client::Api;
use autofission_core::{
    decide::{Decisions, Report},
    model::Name,
    plan::WriteTo,
};

/// Returns whether nothing failed.
pub async fn once(api: &Api, decisions: &Decisions, writer: &Writer) -> bool {
    if let Some(reason) = decisions.unknown_reason() {
        tracing::error!("nothing is written: {reason}");
        return false;
    }
    if let Some(reason) = hpas_out_of_reach(decisions) {
        tracing::error!("nothing is written: {reason}");
        return false;
    }
    let reports = &decisions.reports;
    if let Some(warning) = priority_warning(decisions, reports) {
        tracing::warn!("{warning}");
    }
    WeightWarnings::default().log_new(decisions);
    let mut waiting: VecDeque<_> = reports.iter().collect();
    let mut in_flight = InFlight::new(MAX_CONCURRENT_PATCHES);
    let mut failed = correct_hpas(decisions, writer).await;
    for function in restore::left_behind(decisions).filter(|_| !writer.is_dry_run()) {
        failed += usize::from(
            !restore::restore_and_log(api, function, &decisions.plans.settings.opt_in).await,
        );
    }
    while !waiting.is_empty() || !in_flight.is_empty() {
        let next = waiting.iter().position(|report| in_flight.has_room_for(namespace_of(report)));
        if let Some(report) = next.and_then(|position| waiting.remove(position)) {
            let write = reconcile_and_announce(decisions, report, writer);
            in_flight.push(namespace_of(report).clone(), write);
        } else if in_flight.next().await == Some(true) {
            failed += 1;
        }
    }
    tracing::info!(functions = reports.len(), failed, "pass finished");
    failed == 0
}

/// Only those that Autofission has written before. One list cannot show that Fission trails a cut
/// for long. Returns how many failed.
async fn correct_hpas(decisions: &Decisions, writer: &Writer) -> usize {
    let mut failed = 0;
    for correction in Correction::all(decisions) {
        if !correction.patch.base.annotations.is_empty()
            && let Err(failure) = writer.correct_hpa(&correction, || true).await
        {
            let function = &correction.patch.function.key;
            tracing::error!(%function, "cannot set {}: {failure}", correction.describe());
            failed += 1;
        }
    }
    failed
}

fn namespace_of(report: &Report) -> &Name {
    &report.plan.function.key.namespace
}

/// Returns whether it failed.
async fn reconcile_and_announce(decisions: &Decisions, report: &Report, writer: &Writer) -> bool {
    let Some(event) = reconcile(decisions, report, writer).await else { return false };
    event.log();
    writer.publish(event).await;
    true
}

/// What went wrong, if anything did.
async fn reconcile(
    decisions: &Decisions,
    report: &Report,
    writer: &Writer,
) -> Option<FunctionEvent> {
    let function = &report.plan.function;
    if report.verdict.sizing().is_none() {
        return FunctionEvent::of_verdict(report);
    }
    if report.plan.write_to == WriteTo::Hpa && report.own_hpa.is_none() {
        tracing::info!(function = %function.key, "it has no HPA yet, so nothing is written");
    }
    // With no earlier write, none has to wait. Marks may come first, on their own.
    let mut state = FunctionState::new(function, true);
    let result = loop {
        let Action::Write(write) =
            state.next_action(decisions, report, Duration::ZERO, Instant::now())
        else {
            return None;
        };
        state.begin(&write);
        match send(write, writer, None, || true).await {
            (_, Some(result)) => break result,
            (_, None) => state.finish(None, Instant::now()),
        };
    };
    let cause = match result {
        PatchResult::Written { event: Some(change), .. }
        | PatchResult::HpaWritten { event: Some(change), .. } => {
            writer.publish(change).await;
            return None;
        }
        PatchResult::Written { .. } | PatchResult::HpaWritten { .. } | PatchResult::Gone => {
            return None;
        }
        PatchResult::Conflict | PatchResult::Unconfirmed(_) => {
            "the Function changed while it was being patched: run again".to_owned()
        }
        PatchResult::Failed { cause, .. } => cause,
    };
    Some(FunctionEvent::patch_failed(function, &cause))
}

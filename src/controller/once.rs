//! `--once`: one list, and every difference written.

use std::collections::VecDeque;

use super::{
    cuts::DueCuts,
    events::FunctionEvent,
    held_hpa::hpas_out_of_reach,
    hpa_corrections::Correction,
    in_flight::InFlight,
    marks::Marks,
    patch::Patch,
    priority::priority_warning,
    weights::WeightWarnings,
    writer::{MAX_CONCURRENT_PATCHES, PatchResult, Writer},
};
use autofission_core::{
    capacity::{Evaluator, Report, WriteTo},
    model::Name,
};

/// Returns whether nothing failed.
pub async fn once(evaluator: &Evaluator, writer: &Writer) -> bool {
    if let Some(reason) = evaluator.unknown_reason() {
        tracing::error!("nothing is written: {reason}");
        return false;
    }
    if let Some(reason) = hpas_out_of_reach(evaluator) {
        tracing::error!("nothing is written: {reason}");
        return false;
    }
    let reports = evaluator.reports();
    if let Some(warning) = priority_warning(evaluator, &reports) {
        tracing::warn!("{warning}");
    }
    WeightWarnings::default().log_new(evaluator);
    let mut waiting: VecDeque<_> = reports.iter().collect();
    let mut in_flight = InFlight::new(MAX_CONCURRENT_PATCHES);
    let mut failed = correct_hpas(evaluator, writer).await;
    while !waiting.is_empty() || !in_flight.is_empty() {
        let next = waiting.iter().position(|report| in_flight.has_room_for(namespace_of(report)));
        if let Some(report) = next.and_then(|position| waiting.remove(position)) {
            let write = reconcile_and_announce(evaluator, report, writer);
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
async fn correct_hpas(evaluator: &Evaluator, writer: &Writer) -> usize {
    let mut failed = 0;
    for correction in Correction::all(evaluator) {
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
async fn reconcile_and_announce(evaluator: &Evaluator, report: &Report, writer: &Writer) -> bool {
    let Some(event) = reconcile(evaluator, report, writer).await else { return false };
    event.log();
    writer.publish(event).await;
    true
}

/// What went wrong, if anything did.
async fn reconcile(
    evaluator: &Evaluator,
    report: &Report,
    writer: &Writer,
) -> Option<FunctionEvent> {
    let function = &report.plan.function;
    let Some(sizing) = report.verdict.sizing() else { return FunctionEvent::of_verdict(report) };
    if let Some(marks) = Marks::new(evaluator, report) {
        writer.mark(&marks, || true).await;
    }
    let mut patch = Patch::new(function, &report.plan, sizing, &DueCuts::default());
    if report.plan.write_to == WriteTo::Hpa {
        let Some(hpa) = &report.own_hpa else {
            tracing::info!(function = %function.key, "it has no HPA yet, so nothing is written");
            return None;
        };
        patch.redirect_to(hpa, &evaluator.plans.settings.opt_in);
    }
    if patch.changes_nothing() {
        return None;
    }
    let cause = match writer.write(patch, || true).await {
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

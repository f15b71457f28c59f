//! `--once`: one list, and every difference written.

use std::collections::VecDeque;

use super::{
    cuts::DueCuts,
    events::FunctionEvent,
    in_flight::InFlight,
    marks::Marks,
    patch::Patch,
    priority::priority_warning,
    writer::{MAX_CONCURRENT_PATCHES, PatchResult, Writer},
};
use autofission_core::{
    capacity::{Evaluator, Report},
    model::Name,
};

/// Returns whether nothing failed.
pub async fn once(evaluator: &Evaluator, writer: &Writer) -> bool {
    if let Some(reason) = evaluator.unknown_reason() {
        tracing::error!("nothing is written: {reason}");
        return false;
    }
    let reports = evaluator.reports();
    if let Some(warning) = priority_warning(evaluator, &reports) {
        tracing::warn!("{warning}");
    }
    let mut waiting: VecDeque<_> = reports.iter().collect();
    let mut in_flight = InFlight::new(MAX_CONCURRENT_PATCHES);
    let mut failed = 0_usize;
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
    let patch = Patch::new(function, &report.plan, sizing, &DueCuts::default());
    if patch.is_applied_in(function) {
        return None;
    }
    let cause = match writer.write(patch, || true).await {
        PatchResult::Written { event: Some(change), .. } => {
            writer.publish(change).await;
            return None;
        }
        PatchResult::Written { .. } | PatchResult::Gone => return None,
        PatchResult::Conflict | PatchResult::Unconfirmed(_) => {
            "the Function changed while it was being patched: run again".to_owned()
        }
        PatchResult::Failed { cause, .. } => cause,
    };
    Some(FunctionEvent::patch_failed(function, &cause))
}

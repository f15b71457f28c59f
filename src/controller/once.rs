//! `--once`: one list, and every difference written.

use futures::{StreamExt, stream};

use super::{
    cuts::DueCuts,
    events::FunctionEvent,
    marks::Marks,
    patch::Patch,
    priority::priority_warning,
    writer::{MAX_CONCURRENT_PATCHES, PatchResult, Writer},
};
use autofission_core::capacity::{Evaluator, Report};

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
    let each = stream::iter(&reports).map(|report| async {
        let Some(event) = reconcile(evaluator, report, writer).await else { return 0 };
        event.log();
        writer.publish(event).await;
        1
    });
    let failed: usize =
        each.buffer_unordered(MAX_CONCURRENT_PATCHES).collect::<Vec<_>>().await.iter().sum();
    tracing::info!(functions = reports.len(), failed, "pass finished");
    failed == 0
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
        PatchResult::Conflict => {
            "the Function changed while it was being patched: run again".to_owned()
        }
        PatchResult::Failed(cause) => cause,
    };
    Some(FunctionEvent::patch_failed(function, &cause))
}

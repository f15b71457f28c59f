//! `--once`: one list, and every difference written.

use futures::{StreamExt, stream};

use super::{
    AT_A_TIME, Writer,
    events::FunctionEvent,
    priority_warning,
    writer::{Outcome, Write},
};
use autofission_core::capacity::{Evaluator, Report};

/// Returns whether nothing failed.
pub async fn once(evaluator: &Evaluator, writer: &Writer) -> bool {
    if let Some(unknown_reason) = evaluator.unknown_reason() {
        tracing::error!("nothing is written: {unknown_reason}");
        return false;
    }
    let reports = evaluator.reports();
    if let Some(warning) = priority_warning(&reports) {
        tracing::warn!("{warning}");
    }
    let each = stream::iter(&reports).map(|report| async {
        let Some(notice) = reconcile(report, writer).await else { return 0 };
        notice.log();
        writer.announce(notice).await;
        1
    });
    let failed: usize = each.buffer_unordered(AT_A_TIME).collect::<Vec<_>>().await.iter().sum();
    tracing::info!(functions = reports.len(), failed, "pass finished");
    failed == 0
}

/// What went wrong, if anything did.
async fn reconcile(report: &Report, writer: &Writer) -> Option<FunctionEvent> {
    let function = &report.plan.function;
    let Some(sizing) = report.verdict.sizing() else { return FunctionEvent::of_verdict(report) };
    let cause = match writer.write(Write::new(function, &report.plan, sizing)?, || true).await {
        Outcome::Written { notice: Some(change), .. } => {
            writer.announce(change).await;
            return None;
        }
        Outcome::Written { .. } | Outcome::Gone => return None,
        Outcome::Overtaken => {
            "the Function changed while it was being patched: run again".to_owned()
        }
        Outcome::Failed(cause) => cause,
    };
    Some(FunctionEvent::patch_failed(function, cause))
}

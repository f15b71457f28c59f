//! Whether replicas drain.

use super::{
    findings::{Findings, Status},
    subject::Subject,
};
use crate::cli::output::plural;
use autofission_core::diagnostics::drain;

pub fn examine(subject: &Subject, findings: &mut Findings) {
    let tiers = subject.tiers();
    if !tiers.are_enabled() {
        return;
    }
    if tiers.drain_image.is_none() {
        let message = "drains are off, so a replica that ends may lose requests";
        let remedy = subject.installed.map(|each| each.upgrade("--set drain.enabled=true"));
        return findings.add(Status::Warning, "drain", message, remedy);
    }
    let decisions = subject.decisions;
    let plans = || subject.reports.iter().map(|report| &*report.plan);
    let faults: Vec<_> =
        plans().filter_map(|plan| Some((plan, drain::first_fault(decisions, plan)?))).collect();
    if !faults.is_empty() {
        return findings.report_first("drain", &faults, "have no drain");
    }
    let running = plans().flat_map(|plan| decisions.pods(plan)).filter(|pod| pod.is_running());
    let (with, without): (Vec<_>, Vec<_>) = running.partition(|pod| pod.has_drain());
    let rest = match without.len() {
        0 => "none lacks one".to_owned(),
        count => format!("{count} of Functions that go without"),
    };
    findings.ok("drain", format!("{} with a drain, and {rest}", plural(with.len(), "replica")));
}

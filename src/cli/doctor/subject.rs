//! What the checks of Functions and tiers look at.

use crate::cli::installed::Installed;
use autofission_core::{
    decide::{Decisions, Report},
    fission::Function,
    model::Name,
    plan::TierSettings,
};

pub struct Subject<'a> {
    pub decisions: &'a Decisions,
    pub installed: Option<&'a Installed>,
    /// `None` is all.
    pub namespace: Option<Name>,
    /// Of the managed Functions in that namespace.
    pub reports: Vec<Report>,
}

impl<'a> Subject<'a> {
    pub fn new(
        decisions: &'a Decisions,
        installed: Option<&'a Installed>,
        namespace: Option<Name>,
    ) -> Self {
        let mut subject = Self { decisions, installed, namespace, reports: Vec::new() };
        for report in decisions.reports.iter() {
            if subject.includes(&report.plan.function) {
                subject.reports.push(report.clone());
            }
        }
        subject
    }

    pub fn includes(&self, function: &Function) -> bool {
        self.namespace.as_ref().is_none_or(|name| function.key.namespace == *name)
    }

    pub fn tiers(&self) -> &TierSettings {
        &self.decisions.plans.settings.tiers
    }

    /// The command that does so. It also restores whatever of the release was deleted.
    pub fn turn_tiers_on(&self) -> String {
        if let Some(installed) = self.installed {
            return installed.upgrade("--set webhook.enabled=true,tiers.enabled=true");
        }
        let namespace = &self.decisions.plans.settings.fission_namespace;
        format!("helm install autofission deploy/helm/autofission -n {namespace}")
    }
}

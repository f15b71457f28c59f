//! Whether Karpenter would buy nodes for surplus replicas.

use serde::de::IgnoredAny;

use super::{
    findings::{Findings, Status},
    subject::Subject,
};
use crate::client::Api;

const NODE_LABEL: &str = "karpenter.sh/nodepool";

pub async fn examine(api: &Api, subject: &Subject<'_>, findings: &mut Findings) {
    let nodes = &subject.decisions.snapshot().nodes;
    let its_nodes =
        nodes.iter().filter(|entry| entry.node.labels.find(NODE_LABEL).is_some()).count();
    if its_nodes == 0 && api.get::<IgnoredAny>("/apis/karpenter.sh").await.is_err() {
        return;
    }
    let tiers = subject.tiers();
    if tiers.are_enabled() && tiers.surplus_node_selector.is_some() {
        return findings.ok("karpenter", "it runs, and --surplus-node-selector is set");
    }
    let mut message =
        "it has no priority cutoff, so it buys a node for any Pending replica, which \
                       raises the ceiling again. Keep surplus replicas off its nodes with \
                       --surplus-node-selector"
            .to_owned();
    if its_nodes > 0 && its_nodes == nodes.len() {
        message.push_str(
            ". Every node is Karpenter's, so this selector leaves them no room: select a NodePool \
             that has limits instead",
        );
    }
    let remedy = format!(
        "{} --set-string 'tiers.surplusNodeSelector=!{NODE_LABEL}'",
        subject.turn_tiers_on()
    );
    findings.add(Status::Warning, "karpenter", message, [remedy]);
}

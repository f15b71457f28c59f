//! Whether Karpenter would buy or keep nodes for surplus replicas.

use serde::de::IgnoredAny;

use super::{
    findings::{Findings, Status},
    subject::Subject,
};
use crate::{cli::output::plural, client::Api};

const NODE_LABEL: &str = "karpenter.sh/nodepool";

pub async fn examine(api: &Api, subject: &Subject<'_>, findings: &mut Findings) {
    let nodes = &subject.decisions.snapshot().nodes;
    let its_nodes: Vec<_> =
        nodes.iter().filter(|entry| entry.node.labels.find(NODE_LABEL).is_some()).collect();
    if its_nodes.is_empty() && api.get::<IgnoredAny>("/apis/karpenter.sh").await.is_err() {
        return;
    }
    let tiers = subject.tiers();
    if !tiers.are_enabled() {
        let message =
            "without tiers it buys a node for any Pending replica, which raises the ceiling again";
        return findings.add(Status::Warning, "karpenter", message, [subject.turn_tiers_on()]);
    }
    let selector = tiers.surplus_node_selector.as_ref();
    let usable = its_nodes
        .iter()
        .filter(|entry| selector.is_none_or(|selector| selector.matches(&entry.node.labels)));
    let usable = usable.count();
    if usable == 0 {
        return findings.ok(
            "karpenter",
            "it buys no node for surplus replicas, and none may use a node that it has",
        );
    }
    let mut message = format!(
        "it buys no node for surplus replicas, but they may use {} of its, and keep it from removing \
         those while their Function is busy. Keep them off with --surplus-node-selector",
        plural(usable, "node")
    );
    if its_nodes.len() == nodes.len() {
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

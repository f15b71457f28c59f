//! Each node's room, or why it gives none.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::cli::{
    line::{Line, styled},
    output::{DIM, GOOD, OWN, Table, exact, plural, rough},
};
use autofission_core::{
    decide::{Decisions, FitDetail},
    model::{Amounts, CPU, Name, Node},
    plan::Plan,
    scheduling::{FitLimit, NodeFit},
};

/// More nodes than this are grouped.
const MAX_ROWS: usize = 16;
const BAR_WIDTH: i128 = 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeRoom {
    pub name: String,
    /// Its own replicas included.
    pub room: u32,
    pub replicas: u32,
    /// A resource, or `placement`.
    pub limited_by: String,
    pub cause: Option<String>,
    /// Of the resource that limits it, or else of CPU. Null where the node takes no replicas.
    #[serde(rename = "use")]
    pub usage: Option<Usage>,
    #[serde(skip)]
    pub limit: FitLimit,
    /// What its replicas hold there.
    #[serde(skip)]
    pub own: Amounts,
}

#[derive(Clone)]
pub struct Usage {
    resource: Name,
    allocatable: i128,
    own: i128,
    free: i128,
}

/// A Function's Pods on one node.
#[derive(Clone, Default)]
struct ReplicaUsage {
    running: u32,
    requests: Amounts,
}

impl NodeRoom {
    pub fn all(decisions: &Decisions, plan: &Plan, detail: &FitDetail) -> Vec<Self> {
        let snapshot = decisions.snapshot();
        let mut replica_usage = vec![ReplicaUsage::default(); snapshot.nodes.len()];
        for pod in decisions.pods(plan) {
            if let Some(node_index) = pod.node.as_ref().and_then(|node| snapshot.position(node)) {
                replica_usage[node_index].running += u32::from(!pod.terminating);
                replica_usage[node_index].requests.add(pod.amounts());
            }
        }
        let mut rooms = Vec::new();
        for (node_index, replicas) in replica_usage.into_iter().enumerate() {
            rooms.push(Self::new(&snapshot.nodes[node_index].node, node_index, replicas, detail));
        }
        rooms
    }

    fn new(node: &Node, node_index: usize, replicas: ReplicaUsage, detail: &FitDetail) -> Self {
        let fit = detail.fits[node_index];
        let mut resources = detail.info.usage.amounts.iter().map(|(resource, _)| resource);
        let limiting_resource = match fit.limit {
            FitLimit::Resource(position) => resources.nth(position),
            _ => None,
        };
        let resource = limiting_resource.unwrap_or(&CPU);
        Self {
            name: node.name.to_string(),
            room: fit.count,
            replicas: replicas.running,
            limited_by: limiting_resource.map_or("placement", |resource| resource).to_owned(),
            cause: cause(fit, node),
            usage: fit.is_feasible().then(|| Usage {
                resource: resource.clone(),
                allocatable: node.allocatable.of(resource),
                own: replicas.requests.of(resource),
                free: detail.free(node_index, resource).max(0),
            }),
            limit: fit.limit,
            own: replicas.requests,
        }
    }
}

fn cause(fit: NodeFit, node: &Node) -> Option<String> {
    match fit.limit {
        FitLimit::Resource(_) => None,
        FitLimit::OtherReplicas if fit.count == 0 => {
            Some("a replica nearby excludes it".to_owned())
        }
        FitLimit::OtherReplicas if fit.count == 1 => Some("one replica at most here".to_owned()),
        FitLimit::OtherReplicas => Some("its other replicas exclude more".to_owned()),
        FitLimit::Rejected(reason) => Some((reason.describe)(node)),
    }
}

impl Usage {
    pub fn others(&self) -> i128 {
        (self.allocatable - self.own - self.free).max(0)
    }

    fn bar(&self) -> Line {
        // Edges are rounded, and not widths, so that the parts always add up.
        let edge = |amount: i128| {
            let cells = (amount * BAR_WIDTH + self.allocatable / 2) / self.allocatable.max(1);
            usize::try_from(cells.min(BAR_WIDTH)).unwrap_or(0)
        };
        let others_end = edge(self.others());
        let own_end = edge(self.others() + self.own);
        let free_end = edge(self.allocatable);
        let others = styled(DIM, "#".repeat(others_end));
        let own = styled(OWN, "=".repeat(own_end - others_end));
        let free = styled(GOOD, ".".repeat(free_end.saturating_sub(own_end)));
        others + own + free
    }

    fn plus(self, other: &Self) -> Self {
        Self {
            resource: self.resource,
            allocatable: self.allocatable + other.allocatable,
            own: self.own + other.own,
            free: self.free + other.free,
        }
    }

    fn describe(&self) -> String {
        let resource = &self.resource;
        if self.allocatable == 0 {
            return format!("{resource}: none there");
        }
        let free = rough(resource, self.free);
        format!("{resource}: {free} of {} free", rough(resource, self.allocatable))
    }
}

impl Serialize for Usage {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let parts = [
            ("allocatable", self.allocatable),
            ("others", self.others()),
            ("own", self.own),
            ("free", self.free),
        ];
        let parts = parts.map(|(name, amount)| (name, exact(&self.resource, amount)));
        serializer.collect_map([("resource", self.resource.to_string())].into_iter().chain(parts))
    }
}

pub fn table(nodes: &[NodeRoom], every_node: bool) -> Table {
    let groups = if every_node || nodes.len() <= MAX_ROWS {
        nodes.iter().map(|node| vec![node]).collect()
    } else {
        group_by_limit(nodes)
    };
    let mut table = Table::new(["NODE", "USE", "ROOM", "LIMITED-BY"]);
    for group in groups {
        let first = group[0];
        let mut usages = group.iter().filter_map(|node| node.usage.as_ref());
        let usage = usages.next().map(|first| usages.fold(first.clone(), Usage::plus));
        let limit = first.cause.clone().or_else(|| usage.as_ref().map(Usage::describe));
        let name = if group.len() == 1 { first.name.clone() } else { plural(group.len(), "node") };
        let room: u64 = group.iter().map(|node| u64::from(node.room)).sum();
        table.row([
            name.into(),
            usage.as_ref().map(Usage::bar).unwrap_or_default(),
            room.to_string().into(),
            limit.unwrap_or_default().into(),
        ]);
    }
    table
}

/// Nodes with room come first.
fn group_by_limit(nodes: &[NodeRoom]) -> Vec<Vec<&NodeRoom>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        let is_full = node.room == 0;
        let limit_order = match node.limit {
            FitLimit::Resource(position) => (0, position),
            FitLimit::OtherReplicas => (1, 0),
            FitLimit::Rejected(reason) => (2, reason.effort.into()),
        };
        groups.entry((is_full, limit_order, &node.cause)).or_default().push(node);
    }
    groups.into_values().collect()
}

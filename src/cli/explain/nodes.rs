//! Each node's room, or why it gives none.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::cli::output::{DIM, GOOD, OWN, Table, exact, plural, rough, styled};
use autofission_core::{
    capacity::{Evaluator, FitDetail, FitLimit, NodeFit, Plan},
    model::{Amounts, CPU, Exclusion, Name, Node},
};

/// More nodes than this are grouped.
const MOST_ROWS: usize = 16;
const BAR: i128 = 20;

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
    pub bound: FitLimit,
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

impl NodeRoom {
    pub fn all(evaluator: &Evaluator, plan: &Plan, layout: &FitDetail) -> Vec<Self> {
        let snapshot = evaluator.snapshot();
        let mut held = vec![(0, Amounts::default()); snapshot.nodes.len()];
        for pod in evaluator.pods(plan) {
            if let Some(at) = pod.node.as_ref().and_then(|node| snapshot.position(node)) {
                held[at].0 += u32::from(!pod.terminating);
                held[at].1.add(pod.amounts());
            }
        }
        let each = held.into_iter().zip(&layout.rooms).enumerate();
        each.map(|(at, ((replicas, own), room))| {
            let node = &snapshot.nodes[at].node;
            let limiting = match room.bound {
                FitLimit::Resource(position) => {
                    layout.info.usage.amounts.iter().nth(position.into())
                }
                _ => None,
            };
            let resource = limiting.map_or(&*CPU, |(resource, _)| resource);
            Self {
                name: node.name.to_string(),
                room: room.count,
                replicas,
                limited_by: limiting.map_or("placement", |(resource, _)| resource).to_owned(),
                cause: cause(*room, node),
                usage: room.is_open().then(|| Usage {
                    resource: resource.clone(),
                    allocatable: node.allocatable.of(resource),
                    own: own.of(resource),
                    free: layout.free(at, resource).max(0),
                }),
                bound: room.bound,
                own,
            }
        })
        .collect()
    }
}

fn cause(room: NodeFit, node: &Node) -> Option<String> {
    let cause = match room.bound {
        FitLimit::Resource(_) => return None,
        FitLimit::Siblings if room.count > 0 => "one replica at most here",
        FitLimit::Siblings => "a replica nearby excludes it",
        FitLimit::PortTaken => "a host port is taken",
        FitLimit::Affinity => "Pod affinity is not met",
        FitLimit::AntiAffinity => "Pod anti-affinity",
        FitLimit::Excluded(Exclusion::NotReady) => "not Ready",
        FitLimit::Excluded(Exclusion::NodeName) => "not the replica's nodeName",
        FitLimit::Excluded(Exclusion::Selector) => "fails the nodeSelector",
        FitLimit::Excluded(Exclusion::NodeAffinity) => "fails node affinity",
        FitLimit::Excluded(Exclusion::Cordon) => "cordoned",
        FitLimit::Excluded(Exclusion::Taint) => {
            let keys: Vec<_> = node.taints.iter().map(|taint| &*taint.key).collect();
            return Some(format!("tainted: {}", keys.join(", ")));
        }
    };
    Some(cause.to_owned())
}

impl Usage {
    pub fn others(&self) -> i128 {
        (self.allocatable - self.own - self.free).max(0)
    }

    fn bar(&self) -> String {
        // Edges are rounded, and not widths, so that the parts always add up.
        let edge = |amount: i128| {
            let cells = (amount * BAR + self.allocatable / 2) / self.allocatable.max(1);
            usize::try_from(cells.min(BAR)).unwrap_or(0)
        };
        let [others, own, all] =
            [self.others(), self.others() + self.own, self.allocatable].map(edge);
        let parts =
            [(DIM, "#", others), (OWN, "=", own - others), (GOOD, ".", all.saturating_sub(own))];
        parts.map(|(style, cell, cells)| styled(style, cell.repeat(cells))).concat()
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
    let mut table = Table::new(["NODE", "USE", "ROOM", "LIMITED-BY"]);
    let mut groups = BTreeMap::<_, Vec<&NodeRoom>>::new();
    for (at, node) in nodes.iter().enumerate() {
        let single = (every_node || nodes.len() <= MOST_ROWS).then_some(at);
        let full = node.room == 0;
        groups.entry((single, full, node.bound, &node.cause)).or_default().push(node);
    }
    for group in groups.values() {
        let (first, mut usages) = (group[0], group.iter().filter_map(|node| node.usage.as_ref()));
        let usage = usages.next().cloned().map(|first| {
            usages.fold(first, |sum, usage| Usage {
                allocatable: sum.allocatable + usage.allocatable,
                own: sum.own + usage.own,
                free: sum.free + usage.free,
                ..sum
            })
        });
        let limit = match (&first.cause, &usage) {
            (None, Some(Usage { resource, allocatable: 0, .. })) => {
                format!("{resource}: none there")
            }
            (None, Some(Usage { resource, allocatable, free, .. })) => {
                format!(
                    "{resource}: {} of {} free",
                    rough(resource, *free),
                    rough(resource, *allocatable)
                )
            }
            (cause, _) => cause.clone().unwrap_or_default(),
        };
        table.row([
            if group.len() == 1 { first.name.clone() } else { plural(group.len(), "node") },
            usage.as_ref().map(Usage::bar).unwrap_or_default(),
            group.iter().map(|node| u64::from(node.room)).sum::<u64>().to_string(),
            limit,
        ]);
    }
    table
}

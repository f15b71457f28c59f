//! What would raise the ceiling.

use std::collections::BTreeMap;

use serde::Serialize;

use super::nodes::NodeRoom;
use crate::cli::output::{exact, plural};
use autofission_core::{
    decide::{Decisions, FitDetail, Sizing},
    diagnostics::bound,
    fission::annotation,
    model::{MEMORY, Name, PODS, Quantity},
    plan::{Limit, Plan, Sharing},
    scheduling::FitLimit,
};

const MEBIBYTE: i128 = 1 << 20;

#[derive(Serialize)]
pub struct Way {
    pub action: String,
    pub command: Option<String>,
}

impl From<String> for Way {
    fn from(action: String) -> Self {
        Self { action, command: None }
    }
}

pub fn all(
    decisions: &Decisions,
    plan: &Plan,
    sizing: &Sizing,
    detail: &FitDetail,
    nodes: &[NodeRoom],
) -> Vec<Way> {
    let annotate = |action: String, key: &str, value: u32| {
        vec![Way {
            action,
            command: Some(plan.function.annotate_command(&format!("{key}={value}"))),
        }]
    };
    match sizing.ceiling.lasting_limit() {
        Limit::Rejected => {
            vec![
                format!("Mend the replica: {}.", sizing.rejection.as_deref().unwrap_or_default())
                    .into(),
            ]
        }
        Limit::CannotGiveWay => {
            let action = format!(
                "Let its surplus replicas give way, as the notes say. There is room for {}.",
                sizing.capacity
            );
            vec![action.into()]
        }
        Limit::MaxScale if plan.is_bounded_by_spec() => {
            let more = sizing.capacity.max(sizing.ceiling.replicas + 1);
            let action = format!(
                "Its own MaxScale of {} is the limit. Raise that. There is room for {}.",
                sizing.ceiling.replicas, sizing.capacity
            );
            vec![Way { action, command: Some(bound::raise_command(plan, more)) }]
        }
        Limit::MaxScale => {
            let more = sizing.capacity.max(sizing.ceiling.replicas + 1);
            annotate(
                format!("Raise max-scale. There is room for {}.", sizing.capacity),
                annotation::MAX_SCALE,
                more,
            )
        }
        Limit::FairShare if decisions.plans.settings.sharing == Sharing::Namespace => {
            let action = "Raise its weight to gain on its own namespace's Functions. To gain on \
                          others, have the Namespace's weight raised, or add nodes.";
            vec![action.to_owned().into()]
        }
        Limit::FairShare if plan.policy.weight < 100 => {
            let action = "Give it more weight than its competitors, or add nodes.".to_owned();
            annotate(action, annotation::WEIGHT, (plan.policy.weight * 2).min(100))
        }
        Limit::FairShare => vec!["Lower its competitors' weights, or add nodes.".to_owned().into()],
        Limit::Quota(_) => by_quota(sizing),
        Limit::Resource(_) | Limit::Placement | Limit::MinScale | Limit::Claim | Limit::Rollout => {
            let mut ways = Search { decisions, plan, detail, nodes }.by_resources();
            ways.extend(by_placement(nodes));
            ways
        }
    }
}

fn by_quota(sizing: &Sizing) -> Vec<Way> {
    let tight = sizing.quotas.iter().filter(|room| room.count == sizing.capacity).map(|room| {
        let charged = i128::from(room.count.saturating_sub(room.exempt)) + 1;
        let needed = room.used_by_others.milli() + room.cost.milli() * charged;
        let quota = &room.quota;
        let item = &room.item;
        let needed = Quantity::from_milli(needed);
        format!(
            "Raise {item} in ResourceQuota {quota} from {} to {needed}, for one more.",
            room.hard
        )
    });
    let beyond = format!("Beyond quotas, the nodes hold {}.", sizing.on_nodes);
    tight.chain([beyond]).map(Way::from).collect()
}

fn by_placement(nodes: &[NodeRoom]) -> Vec<Way> {
    const REPLICAS_EXCLUDE_EACH_OTHER: &str = "Add nodes, or drop the host port, volume, anti-affinity or topology spread that caps {nodes}.";
    let mut by_remedy = BTreeMap::<_, Vec<&NodeRoom>>::new();
    for node in nodes {
        let remedy = match node.limit {
            FitLimit::Resource(_) => continue,
            FitLimit::OtherReplicas => (u8::MAX, REPLICAS_EXCLUDE_EACH_OTHER),
            FitLimit::Rejected(reason) => (reason.effort, reason.remedy),
        };
        by_remedy.entry(remedy).or_default().push(node);
    }
    let mut ways = Vec::new();
    for ((_, remedy), affected) in by_remedy {
        let which = match *affected {
            [only] => format!("node {}", only.name),
            _ => plural(affected.len(), "node"),
        };
        ways.push(remedy.replace("{nodes}", &which).into());
    }
    ways
}

struct Search<'a> {
    decisions: &'a Decisions,
    plan: &'a Plan,
    detail: &'a FitDetail<'a>,
    nodes: &'a [NodeRoom],
}

/// A node on which one resource alone stands in the way of one more replica.
struct Gap<'a> {
    node: &'a NodeRoom,
    resource: &'a Name,
    request: i128,
    available: i128,
}

impl Gap<'_> {
    fn missing(&self) -> i128 {
        self.request * (i128::from(self.node.room) + 1) - self.available
    }

    /// The largest request with which one more fits.
    fn fitting(&self) -> i128 {
        let request = self.available / (i128::from(self.node.room) + 1);
        if *self.resource == *MEMORY { request - request % MEBIBYTE } else { request }
    }
}

impl Search<'_> {
    fn by_resources(&self) -> Vec<Way> {
        let gaps: Vec<_> =
            (0..self.nodes.len()).filter_map(|node_index| self.gap(node_index)).collect();
        let mut ways = Vec::new();
        let divisible = gaps
            .iter()
            .filter(|gap| matches!(&**gap.resource, "cpu" | "memory") && gap.fitting() > 0);
        if let Some(gap) = divisible.max_by_key(|gap| gap.fitting() * 1000 / gap.request) {
            let resource = gap.resource;
            let from = exact(gap.resource, gap.request);
            ways.push(format!(
                "Lower the replica's {resource} from {from} to {}.",
                exact(resource, gap.fitting())
            ));
        }
        let freeable = gaps.iter().filter(|gap| {
            gap.node.usage.as_ref().is_some_and(|usage| usage.others() >= gap.missing())
        });
        if let Some(gap) = freeable.min_by_key(|gap| gap.missing() * 1000 / gap.request) {
            let what = if *gap.resource == *PODS {
                plural(gap.missing(), "Pod slot")
            } else {
                format!("{} of {}", exact(gap.resource, gap.missing()), gap.resource)
            };
            ways.push(format!("Free {what} on node {}, for one more.", gap.node.name));
        }
        let limited =
            (0..self.nodes.len()).filter(|node_index| self.is_limited_by_resources(*node_index));
        let largest = limited.rev().max_by_key(|node_index| self.replicas_when_empty(*node_index));
        match largest
            .map(|node_index| (&self.nodes[node_index].name, self.replicas_when_empty(node_index)))
        {
            Some((_, 0)) => {
                ways.push("Add a node that is large enough: none is, even when empty.".to_owned());
            }
            Some((name, more)) => {
                ways.push(format!("Add a node like {name}, for up to {more} more."));
            }
            None => {}
        }
        if !self.plan.policy.min_free.is_zero() {
            ways.push("Lower min-free-cpu or min-free-memory.".to_owned());
        }
        ways.into_iter().map(Way::from).collect()
    }

    fn is_limited_by_resources(&self, node_index: usize) -> bool {
        matches!(self.nodes[node_index].limit, FitLimit::Resource(_))
    }

    fn gap(&self, node_index: usize) -> Option<Gap<'_>> {
        if !self.is_limited_by_resources(node_index) {
            return None;
        }
        let node = &self.nodes[node_index];
        let mut gaps = Vec::new();
        for (resource, request) in self.detail.info.usage.amounts.iter() {
            let free = self.detail.free(node_index, resource) + node.own.of(resource);
            let gap = Gap {
                node,
                resource,
                request,
                available: free - self.headroom(node_index, resource),
            };
            if gap.missing() > 0 {
                gaps.push(gap);
            }
        }
        if gaps.len() == 1 { gaps.pop() } else { None }
    }

    fn replicas_when_empty(&self, node_index: usize) -> i128 {
        let counts = self.detail.info.usage.amounts.iter().map(|(resource, request)| {
            (self.allocatable(node_index, resource) - self.headroom(node_index, resource)) / request
        });
        counts.min().unwrap_or(0).max(0)
    }

    fn allocatable(&self, node_index: usize, resource: &Name) -> i128 {
        self.decisions.snapshot().nodes[node_index].node.allocatable.of(resource)
    }

    fn headroom(&self, node_index: usize, resource: &Name) -> i128 {
        self.plan.policy.min_free.get(resource).of(self.allocatable(node_index, resource))
    }
}

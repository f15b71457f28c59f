//! What would raise the ceiling.

use serde::Serialize;

use super::nodes::NodeRoom;
use crate::cli::output::{exact, plural};
use autofission_core::{
    capacity::{Evaluator, FitDetail, FitLimit, Limit, Plan, Sizing},
    fission::annotation,
    model::{Exclusion, MEMORY, Name, PODS, Quantity},
};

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
    evaluator: &Evaluator,
    plan: &Plan,
    sizing: &Sizing,
    layout: &FitDetail,
    nodes: &[NodeRoom],
) -> Vec<Way> {
    let annotate = |action: String, key: &str, value: u32| {
        vec![Way {
            action,
            command: Some(plan.function.annotate_command(&format!("{key}={value}"))),
        }]
    };
    let limit = if sizing.limited_by == Limit::MinScale {
        &sizing.capacity_limit
    } else {
        &sizing.limited_by
    };
    match limit {
        Limit::Rejected => {
            vec![
                format!("Mend the replica: {}.", sizing.rejection.as_deref().unwrap_or_default())
                    .into(),
            ]
        }
        Limit::MaxScale => {
            let more = sizing.capacity.max(sizing.ceiling + 1);
            annotate(
                format!("Raise max-scale. There is room for {}.", sizing.capacity),
                annotation::MAX_SCALE,
                more,
            )
        }
        Limit::FairShare if plan.policy.weight < 100 => {
            let action = "Give it more weight than its competitors, or add nodes.".to_owned();
            annotate(action, annotation::WEIGHT, (plan.policy.weight * 2).min(100))
        }
        Limit::FairShare => vec!["Lower its competitors' weights, or add nodes.".to_owned().into()],
        Limit::Quota(_) => by_quota(sizing),
        Limit::Resource(_) | Limit::Placement | Limit::MinScale => {
            let mut ways = Search { evaluator, plan, layout, nodes }.by_resources();
            ways.extend(by_placement(nodes));
            ways
        }
    }
}

fn by_quota(sizing: &Sizing) -> Vec<Way> {
    let tight = sizing.quotas.iter().filter(|room| room.count == sizing.capacity).map(|room| {
        let needed = room.used_by_others.milli() + room.cost.milli() * (i128::from(room.count) + 1);
        let (quota, item, needed) = (&room.quota, &room.item, Quantity::from_milli(needed));
        format!(
            "Raise {item} in ResourceQuota {quota} from {} to {needed}, for one more.",
            room.hard
        )
    });
    let beyond = format!("Beyond quotas, the nodes hold {}.", sizing.on_nodes);
    tight.chain([beyond]).map(Way::from).collect()
}

fn by_placement(nodes: &[NodeRoom]) -> impl Iterator<Item = Way> {
    let remedies: [(&[FitLimit], _); 8] = [
        (&[FitLimit::Excluded(Exclusion::Cordon)], ("Uncordon", "")),
        (&[FitLimit::Excluded(Exclusion::NotReady)], ("Bring back", ", not Ready now")),
        (
            &[FitLimit::Excluded(Exclusion::Taint)],
            ("Tolerate the taints of", ", in the Environment's podspec"),
        ),
        (
            &[FitLimit::Excluded(Exclusion::Selector), FitLimit::Excluded(Exclusion::NodeAffinity)],
            ("Widen its nodeSelector or node affinity to", ""),
        ),
        (&[FitLimit::Excluded(Exclusion::NodeName)], ("Drop its nodeName, to reach", "")),
        (&[FitLimit::PortTaken], ("Free its host port on", "")),
        (
            &[FitLimit::Affinity, FitLimit::AntiAffinity],
            ("Relax the Pod affinity or anti-affinity that bars", ""),
        ),
        (
            &[FitLimit::Siblings],
            ("Add nodes, or drop the host port or anti-affinity that caps", ""),
        ),
    ];
    remedies.into_iter().filter_map(|(bounds, (before, after))| {
        let affected: Vec<_> = nodes.iter().filter(|node| bounds.contains(&node.bound)).collect();
        let which = match *affected {
            [] => return None,
            [only] => format!("node {}", only.name),
            _ => plural(affected.len(), "node"),
        };
        Some(format!("{before} {which}{after}.").into())
    })
}

struct Search<'a> {
    evaluator: &'a Evaluator,
    plan: &'a Plan,
    layout: &'a FitDetail<'a>,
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
        if *self.resource == *MEMORY { request >> 20 << 20 } else { request }
    }
}

impl Search<'_> {
    fn by_resources(&self) -> Vec<Way> {
        let gaps: Vec<_> = (0..self.nodes.len()).filter_map(|at| self.gap(at)).collect();
        let mut ways = Vec::new();
        let divisible = gaps
            .iter()
            .filter(|gap| matches!(&**gap.resource, "cpu" | "memory") && gap.fitting() > 0);
        if let Some(gap) = divisible.max_by_key(|gap| gap.fitting() * 1000 / gap.request) {
            let (resource, from) = (gap.resource, exact(gap.resource, gap.request));
            ways.push(format!(
                "Lower the replica's {resource} from {from} to {}.",
                exact(resource, gap.fitting())
            ));
        }
        let freeable = gaps
            .iter()
            .filter(|gap| gap.node.usage.as_ref().is_some_and(|u| u.others() >= gap.missing()));
        if let Some(gap) = freeable.min_by_key(|gap| gap.missing() * 1000 / gap.request) {
            let what = if *gap.resource == *PODS {
                plural(gap.missing(), "Pod slot")
            } else {
                format!("{} of {}", exact(gap.resource, gap.missing()), gap.resource)
            };
            ways.push(format!("Free {what} on node {}, for one more.", gap.node.name));
        }
        let limited = |at: &usize| matches!(self.nodes[*at].bound, FitLimit::Resource(_));
        let best =
            (0..self.nodes.len()).filter(limited).rev().max_by_key(|at| self.when_empty(*at));
        match best.map(|at| (&self.nodes[at].name, self.when_empty(at))) {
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

    fn gap(&self, at: usize) -> Option<Gap<'_>> {
        let node =
            Some(&self.nodes[at]).filter(|node| matches!(node.bound, FitLimit::Resource(_)))?;
        let gaps = self.layout.info.usage.amounts.iter().map(|(resource, request)| {
            let available = self.layout.free(at, resource) + node.own.of(resource)
                - self.headroom(at, resource);
            Gap { node, resource, request, available }
        });
        let mut gaps = gaps.filter(|gap| gap.missing() > 0);
        gaps.next().filter(|_| gaps.next().is_none())
    }

    fn when_empty(&self, at: usize) -> i128 {
        let times = |(resource, request)| {
            (self.allocatable(at, resource) - self.headroom(at, resource)) / request
        };
        self.layout.info.usage.amounts.iter().map(times).min().unwrap_or(0).max(0)
    }

    fn allocatable(&self, at: usize, resource: &Name) -> i128 {
        self.evaluator.snapshot().nodes[at].node.allocatable.of(resource)
    }

    fn headroom(&self, at: usize, resource: &Name) -> i128 {
        self.plan.policy.min_free.get(resource).of(self.allocatable(at, resource))
    }
}

//! No domain may get more matching Pods than `maxSkew` above the emptiest.

use super::{all_orders, in_turns, one_constraint, skew::Skew};
use crate::{
    model::{NodeInclusionPolicies, Pod, PodInfo, Revision, Spread},
    scheduling::{
        filter::{Context, Count, Effect, Filter, Input, NodeInfo},
        index::ClusterIndex,
        node_fit::{FitLimit, NodeFit, NodeReason},
        spread_domains::SpreadScope,
    },
};

pub static LACKS_TOPOLOGY_KEY: NodeReason = NodeReason {
    describe: |_| "lacks a label of the topology spread".to_owned(),
    remedy: "Put each topologyKey of its topology spread on {nodes}.",
    effort: 50,
    keeps_running_replicas: true,
};

pub static EXCEEDS_MAX_SKEW: NodeReason = NodeReason {
    describe: |_| "would exceed the maxSkew of the topology spread".to_owned(),
    remedy: "Raise maxSkew in its Deployment, or use ScheduleAnyway, to reach {nodes}.",
    effort: 50,
    keeps_running_replicas: true,
};

#[derive(Clone)]
pub struct PodTopologySpread {
    pod: PodInfo,
    /// One for each of the Pod's constraints.
    skews: Vec<Skew>,
}

impl Filter for PodTopologySpread {
    fn input() -> Input {
        Input::Pods
    }

    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        // A Pod that names its node skips the scheduler.
        if pod.placement.spread.is_empty() || pod.placement.nodes.name.is_some() {
            return None;
        }
        let skews = pod.placement.spread.iter().map(|spread| count_pods(context, pod, spread));
        Some(Self { pod: pod.clone(), skews: skews.collect() })
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        match self.skews.iter().find(|skew| !skew.allows(node.index)) {
            Some(skew) => Err(rejection(skew, node.index)),
            None => Ok(()),
        }
    }

    fn add_pod(&mut self, cluster: &ClusterIndex, pod: &PodInfo, node_index: usize) -> Effect {
        let mut effect = Effect::OnlyRejects;
        for (spread, skew) in self.pod.placement.spread.iter().zip(&mut self.skews) {
            if cluster.term_matches(&spread.term, pod) && skew.add(node_index) {
                effect = Effect::MayAccept;
            }
        }
        effect
    }

    /// Running replicas stay where they are, however skewed, and new ones come on top.
    fn count_replicas(&self, context: &Context, fits: &mut [NodeFit]) -> Option<Count> {
        let staying = self.staying_replicas(context, fits);
        let mut room = vec![0; fits.len()];
        for (node_index, fit) in fits.iter_mut().enumerate() {
            if !fit.is_feasible() {
                continue;
            }
            match self.lasting_rejection(node_index) {
                Some(limit) => *fit = NodeFit { count: staying[node_index], limit },
                None => room[node_index] = fit.count - staying[node_index],
            }
        }

        let mut skews = self.skews.clone();
        skews.retain(|skew| skew.counts_itself);
        for skew in &mut skews {
            for (node_index, replicas) in staying.iter().enumerate() {
                for _ in 0..*replicas {
                    skew.add(node_index);
                }
            }
        }
        let (placed, count) = match skews.as_slice() {
            [] => return Some(Count::Exact),
            [only] => (one_constraint::place(only, &room), Count::Exact),
            several => match all_orders::lowest(several, &room) {
                Some(lowest) => lowest,
                None => (in_turns::place(skews, &room), Count::Estimated),
            },
        };
        for (node_index, fit) in fits.iter_mut().enumerate() {
            if placed[node_index] < room[node_index] {
                let count = staying[node_index] + placed[node_index];
                *fit = NodeFit { count, limit: FitLimit::OtherReplicas };
            }
        }
        Some(count)
    }

    fn is_valid_for(&self, context: &Context, next: &PodInfo) -> bool {
        let ours = &self.pod.placement;
        let matches_alike = |(spread, skew): (&Spread, &Skew)| {
            context.cluster.term_matches(&spread.term, next) == skew.counts_itself
        };
        ours.spread == next.placement.spread
            && ours.nodes == next.placement.nodes
            && ours.spread.iter().zip(&self.skews).all(matches_alike)
    }
}

impl PodTopologySpread {
    /// One that no replica can lift.
    fn lasting_rejection(&self, node_index: usize) -> Option<FitLimit> {
        for skew in &self.skews {
            let depends_on_replicas = skew.counts_itself && skew.domain(node_index).is_some();
            if !depends_on_replicas && !skew.allows(node_index) {
                return Some(rejection(skew, node_index));
            }
        }
        None
    }

    /// By node. They are part of its fit.
    fn staying_replicas(&self, context: &Context, fits: &[NodeFit]) -> Vec<u32> {
        let mut staying = vec![0; fits.len()];
        for replica in context.replicas {
            let pod = &replica.pod;
            if Revision::stays(pod, context.deployment)
                && !context.room.is_removed(pod)
                && self.spreads_like(pod)
            {
                staying[replica.node_index] += 1;
            }
        }
        for (replicas, fit) in staying.iter_mut().zip(fits) {
            *replicas = if fit.is_feasible() { fit.count.min(*replicas) } else { fit.count };
        }
        staying
    }

    /// A replica that does not is from an older template, and a rollout replaces it. Selectors are
    /// not compared, since `matchLabelKeys` puts the ReplicaSet's hash there.
    fn spreads_like(&self, replica: &Pod) -> bool {
        let shape = |spread: &Spread| (spread.term.topology_key.clone(), spread.max_skew);
        let ours = self.pod.placement.spread.iter().map(shape);
        ours.eq(replica.info.placement.spread.iter().map(shape))
    }
}

fn rejection(skew: &Skew, node_index: usize) -> FitLimit {
    match skew.domain(node_index) {
        Some(_) => FitLimit::Rejected(&EXCEEDS_MAX_SKEW),
        None => FitLimit::Rejected(&LACKS_TOPOLOGY_KEY),
    }
}

fn count_pods(context: &Context, pod: &PodInfo, spread: &Spread) -> Skew {
    let cluster = context.cluster;
    let term = &spread.term;
    let scope = SpreadScope {
        topology_key: term.topology_key.clone(),
        all_keys: pod.placement.spread.iter().map(|each| each.term.topology_key.clone()).collect(),
        rules: pod.placement.nodes.clone(),
        surplus_node_selector: context.surplus_node_selector.cloned(),
        policies: NodeInclusionPolicies {
            honors_taints: spread.policies.honors_taints && !context.ignore_taints,
            ..spread.policies
        },
    };
    let counts_itself = cluster.term_matches(term, pod);
    let mut skew = Skew::new(spread, cluster.spread_domains(&scope), counts_itself);

    for other in context.pods_matching(term) {
        if !other.pod.terminating && !(context.is_excluded)(&other.pod) {
            skew.add(other.node_index);
        }
    }
    skew
}

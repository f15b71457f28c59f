//! How many replicas of one Function fit on each node.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::{
    accuracy::Accuracy,
    closed_nodes::{Outlook, outlook},
    filter::{Context, Count, Filter, Locality, NodeInfo},
    filter_set::{NodeFilters, PodFilters},
    fit_cache::{CacheableFilters, FitCache},
    index::{BoundPod, ClusterIndex},
    node_fit::{FitLimit, NodeFit, saturating_count},
    node_fits::{FitTotals, NodeFits},
    one_by_one,
    room::Room,
};
use crate::{
    fission::{MinFree, Owner},
    model::{Amounts, Deployment, LabelSelector, Name, Pod, PodInfo, Revision, Shared},
};

pub struct FitRequest<'a> {
    pub replica: &'a PodInfo,
    pub owner: &'a Owner,
    pub deployment: Option<&'a Deployment>,
    pub min_free: MinFree,
    pub ignore_taints: bool,
    pub surplus_node_selector: Option<&'a Shared<LabelSelector>>,
}

impl<'a> FitRequest<'a> {
    fn stays_resized(&self, pod: &Pod) -> bool {
        *pod.amounts() != self.replica.usage.amounts && Revision::stays(pod, self.deployment)
    }

    /// A replica that stays at another size counts as one, so it gives back the room of one.
    fn room_given_back(&self, pod: &'a Pod) -> &'a Amounts {
        if self.stays_resized(pod) { &self.replica.usage.amounts } else { pod.amounts() }
    }
}

/// The Function's own replicas are counted in, as if they were placed again.
pub struct Fit {
    pub accuracy: Accuracy,
    /// The nodes that take no new replica but on which some stay, each with their number.
    pub kept: Vec<(usize, u32)>,
    /// The total without the replicas that will be evicted and have nowhere to go.
    pub lasting: u32,
    pub node_filters: NodeFilters,
    pub pod_filters: PodFilters,
    fits: Overlay,
}

impl Fit {
    pub fn new(
        cluster: &ClusterIndex,
        room: &Room,
        cache: &FitCache,
        request: &FitRequest,
    ) -> Self {
        let replicas = replicas_on_nodes(cluster, room, request.owner);
        let context = Context {
            cluster,
            room,
            is_excluded: &|pod: &Pod| request.owner.owns(pod) || room.is_removed(pod),
            replicas: &replicas,
            deployment: request.deployment,
            min_free: request.min_free,
            ignore_taints: request.ignore_taints,
            surplus_node_selector: request.surplus_node_selector,
        };
        let node_filters = NodeFilters::new(&context, request.replica);
        let pod_filters = PodFilters::new(&context, request.replica);
        let is_local = |filter: &&dyn Filter| matches!(filter.locality(), Locality::Node { .. });
        let (local_filters, mut cluster_filters): (Vec<_>, Vec<_>) =
            pod_filters.iter().partition(is_local);
        let cacheable = CacheableFilters { node_filters: &node_filters, local_filters };

        let OwnNodes { fits: own_nodes, leaving, staying } =
            OwnNodes::new(&context, request, &cacheable);
        let kept = own_nodes.iter().filter(|(_, fit)| !fit.is_feasible() && fit.count > 0);
        let kept = kept.map(|(node_index, fit)| (*node_index, fit.count)).collect();
        let mut fits = Overlay::new(cache.get(&context, &cacheable), own_nodes);
        fits.apply_local_filters(&context, &cacheable.local_filters);

        let mut accuracy = Accuracy::Exact;
        if !cluster_filters.is_empty() {
            let mut by_node = fits.by_node();
            if cluster_filters.len() > 1 {
                let is_fixed = |filter: &mut &dyn Filter| filter.ignores_replicas(&context);
                for fixed in cluster_filters.extract_if(.., is_fixed) {
                    reject_nodes(&context, fixed, &mut by_node);
                }
            }
            let calculated = match cluster_filters.as_slice() {
                [] => Some(Count::Exact),
                [only] => only.count_replicas(&context, &mut by_node),
                // What two rules would each allow alone says nothing of both together.
                _ => None,
            };
            accuracy = match calculated {
                Some(Count::Exact) => Accuracy::Exact,
                Some(Count::OrderDependent) => Accuracy::LowestPossible,
                Some(Count::Estimated) => Accuracy::Estimated,
                None => {
                    one_by_one::place(&context, request.replica, pod_filters.clone(), &mut by_node);
                    Accuracy::Estimated
                }
            };
            fits = Overlay::new(Arc::new(by_node.into_iter().collect()), Vec::new());
        }
        let lasting = saturating_count(fits.totals.replicas);
        fits.add_leaving(&leaving, lasting.saturating_sub(staying));
        Self { accuracy, kept, lasting, node_filters, pod_filters, fits }
    }

    pub fn total(&self) -> u32 {
        saturating_count(self.fits.totals.replicas)
    }

    /// The resource that limits the most nodes, unless replicas exclude each other on as many.
    pub fn limiting_resource<'a>(&self, replica: &'a PodInfo) -> Option<&'a Name> {
        let totals = &self.fits.totals;
        let mut most_nodes = totals.nodes_limited_by(FitLimit::OtherReplicas);
        let mut limiting = None;
        for (position, (resource, _)) in replica.usage.amounts.iter().enumerate() {
            let nodes = totals.nodes_limited_by(FitLimit::Resource(position));
            if nodes > most_nodes {
                most_nodes = nodes;
                limiting = Some(resource);
            }
        }
        limiting
    }

    pub fn by_node(&self) -> Vec<NodeFit> {
        self.fits.by_node()
    }

    /// The nodes that new replicas can use.
    pub fn usable_nodes(&self) -> FixedBitSet {
        let mut usable = self.fits.shared.usable_nodes().clone();
        for (node_index, fit) in &self.fits.changes {
            usable.set(*node_index, fit.is_usable());
        }
        usable
    }
}

/// In the order of their nodes. An unmanaged Function's Pods wait like any others, so some of them
/// may be assumed.
pub fn replicas_on_nodes<'a>(
    cluster: &'a ClusterIndex,
    room: &'a Room,
    owner: &Owner,
) -> Vec<&'a BoundPod> {
    let mut replicas: Vec<_> = cluster.pods_of(owner).bound.iter().collect();
    if room.has_assumed_pod_of(owner) {
        let assumed = room.assumed_pods.all().iter();
        replicas.extend(assumed.filter(|assumed| owner.owns(&assumed.pod)));
        replicas.sort_by_key(|replica| replica.node_index);
    }
    replicas
}

fn reject_nodes(context: &Context, filter: &dyn Filter, fits: &mut [NodeFit]) {
    for (node_index, fit) in fits.iter_mut().enumerate() {
        if fit.is_feasible()
            && let Err(limit) = filter.filter(context, &context.node(node_index))
        {
            *fit = NodeFit::none(limit);
        }
    }
}

/// The nodes that have replicas.
#[derive(Default)]
struct OwnNodes {
    /// With the room of the replicas given back.
    fits: Vec<(usize, NodeFit)>,
    /// The nodes from which replicas will be evicted, each with their number.
    leaving: Vec<(usize, u32)>,
    /// The running replicas that the fits count where they are.
    staying: u32,
}

impl OwnNodes {
    fn new(context: &Context, request: &FitRequest, filters: &CacheableFilters) -> Self {
        let mut own = Self::default();
        for replicas in context.replicas.chunk_by(|a, b| a.node_index == b.node_index) {
            let node_index = replicas[0].node_index;
            let pods = replicas.iter().map(|replica| &replica.pod);
            let to_release = pods.clone().filter(|pod| !context.room.is_removed(pod));
            let fit_without = |amounts: &mut dyn Iterator<Item = &Amounts>| {
                let free = context.room.free.row_without(node_index, amounts);
                filters.fit(context, &NodeInfo { free: &free, ..context.node(node_index) })
            };
            let mut fit = fit_without(&mut to_release.clone().map(|pod| pod.amounts()));
            if to_release.clone().any(|pod| request.stays_resized(pod)) {
                // A resize that waits for room overcommits the node, and yet ends no replica.
                let staying = saturating_count(to_release.clone().count()).min(fit.count);
                fit = fit_without(&mut to_release.map(|pod| request.room_given_back(pod)));
                fit.count = fit.count.max(staying);
            }
            let running = pods.filter(|pod| pod.is_running());
            if let FitLimit::Rejected(reason) = fit.limit {
                let mut leaving = 0;
                for pod in running {
                    match outlook(
                        context,
                        context.cluster.node(node_index),
                        reason,
                        request.replica,
                        pod,
                    ) {
                        Outlook::Stays => fit.count += 1,
                        Outlook::Leaves => leaving += 1,
                        Outlook::Outdated => {}
                    }
                }
                own.leaving.push((node_index, leaving));
                own.staying += fit.count;
            } else {
                own.staying += saturating_count(running.count());
            }
            own.fits.push((node_index, fit));
        }
        own
    }
}

/// Shared fits, and the few nodes on which one Function's differ.
struct Overlay {
    shared: Arc<NodeFits>,
    /// In the order of the nodes. No node has two.
    changes: Vec<(usize, NodeFit)>,
    totals: FitTotals,
}

impl Overlay {
    fn new(shared: Arc<NodeFits>, changes: Vec<(usize, NodeFit)>) -> Self {
        let mut totals = shared.totals().clone();
        for (node_index, fit) in &changes {
            totals.remove(shared.get(*node_index));
            totals.add(*fit);
        }
        Self { shared, changes, totals }
    }

    fn apply_local_filters(&mut self, context: &Context, filters: &[&dyn Filter]) {
        let changes_before = self.changes.len();
        for filter in filters {
            let unchanged = |node_index| (node_index, self.shared.get(node_index));
            match filter.locality() {
                Locality::Node { rejected: Some(nodes) } => {
                    self.changes.extend(nodes.iter().copied().map(unchanged));
                }
                _ => self.changes.extend((0..context.cluster.node_count()).map(unchanged)),
            }
        }
        if self.changes.len() == changes_before {
            return;
        }
        // The sort is stable, so a node's earlier change is the one that stays.
        self.changes.sort_by_key(|(node_index, _)| *node_index);
        self.changes.dedup_by_key(|(node_index, _)| *node_index);
        for (node_index, fit) in &mut self.changes {
            let node = context.node(*node_index);
            if fit.is_feasible()
                && let Err(limit) = filters.iter().try_for_each(|f| f.filter(context, &node))
            {
                self.totals.remove(*fit);
                *fit = NodeFit::none(limit);
                self.totals.add(*fit);
            }
        }
    }

    /// Replicas that will be evicted need the `spare` room of the other nodes. Those beyond it count
    /// where they run, since a lower ceiling would end replicas before the drain does.
    fn add_leaving(&mut self, leaving: &[(usize, u32)], mut spare: u32) {
        for &(node_index, replicas) in leaving {
            let beyond_spare = replicas.saturating_sub(spare);
            spare = spare.saturating_sub(replicas);
            if beyond_spare == 0 {
                continue;
            }
            self.totals.replicas += u64::from(beyond_spare);
            let found = self.changes.binary_search_by_key(&node_index, |(changed, _)| *changed);
            let (Ok(position) | Err(position)) = found;
            if found.is_err() {
                self.changes.insert(position, (node_index, self.shared.get(node_index)));
            }
            self.changes[position].1.count += beyond_spare;
        }
    }

    fn by_node(&self) -> Vec<NodeFit> {
        let mut fits: Vec<_> = self.shared.iter().collect();
        for (node_index, fit) in &self.changes {
            fits[*node_index] = *fit;
        }
        fits
    }
}

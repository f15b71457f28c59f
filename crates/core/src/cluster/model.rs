//! The cluster at one moment, on which Pods can be placed and removed.

use std::{ops::Deref, sync::Arc};

use super::quotas::Quotas;
use crate::{
    ledger::Snapshot,
    model::{HashMap, Name, Pod, PodInfo},
    plan::{Plan, Plans},
    scheduling::{
        Accuracy, BoundPod, ClusterIndex, Fit, FitCache, FitRequest, Room,
        filter::Context,
        filter_set::{NodeFilters, PodFilters},
        memo::Memo,
        pending::{self, Queue},
        saturating_count,
    },
};

/// It dereferences to the snapshot's indexes, which never change.
pub struct Cluster {
    index: Arc<ClusterIndex>,
    pub plans: Arc<Plans>,
    /// What the nodes have free. The next two follow from it, and many Functions share them.
    room: Room,
    counts: FitCache,
    /// By the priority of the base replica that it would give way to.
    pub(super) without_surplus: Memo<Option<i32>, Self>,
    pub quotas: Quotas,
    /// By namespace, the Pods that a quota has refused and must now keep room for.
    pub reserved: HashMap<Name, Vec<Arc<Pod>>>,
    pub refusals: Arc<super::Refusals>,
    /// What became of the waiting Pods.
    pub queue: Arc<Queue>,
    /// `None` when no node is Ready and uncordoned.
    pub ready_nodes: Option<u32>,
    /// Whether a Pod was placed in room that replicas hold.
    pub displaces_replicas: bool,
}

impl Deref for Cluster {
    type Target = ClusterIndex;

    fn deref(&self) -> &ClusterIndex {
        &self.index
    }
}

impl Cluster {
    /// With its bound Pods, and no waiting one.
    pub fn new(index: ClusterIndex, plans: Arc<Plans>) -> Self {
        Self {
            room: Room::new(&index),
            counts: FitCache::default(),
            without_surplus: Memo::default(),
            quotas: Quotas::new(&index.snapshot),
            reserved: HashMap::default(),
            refusals: Arc::default(),
            queue: Arc::default(),
            ready_nodes: count_ready_nodes(&index.snapshot, plans.settings.include_tainted),
            displaces_replicas: false,
            index: Arc::new(index),
            plans,
        }
    }

    /// A copy to try changes on. Dropping it undoes them.
    pub fn trial(&self) -> Self {
        Self {
            index: self.index.clone(),
            plans: self.plans.clone(),
            room: self.room.clone(),
            counts: FitCache::default(),
            without_surplus: Memo::default(),
            quotas: self.quotas.clone(),
            reserved: self.reserved.clone(),
            refusals: self.refusals.clone(),
            queue: self.queue.clone(),
            ..*self
        }
    }

    pub fn room(&self) -> &Room {
        &self.room
    }

    fn room_mut(&mut self) -> &mut Room {
        self.counts = FitCache::default();
        self.without_surplus = Memo::default();
        &mut self.room
    }

    pub fn place(&mut self, pod: &Arc<Pod>, node_index: usize) {
        self.room_mut().place(pod, node_index);
    }

    /// Takes a Pod off its node. Returns false if it was gone already.
    pub fn remove(&mut self, pod: &BoundPod) -> bool {
        self.room_mut().remove(pod)
    }

    /// As the scheduler would, without ending a replica. An Unschedulable Pod that has room is
    /// passed over as stuck, unless it `awaits_retry`.
    pub fn place_waiting_pods(
        &mut self,
        is_queued: impl Fn(&Pod) -> bool,
        awaits_retry: impl Fn(&Pod) -> bool,
    ) {
        let (index, plans) = (self.index.clone(), self.plans.clone());
        let waiting = pending::waiting_pods(&index, &plans.managed).filter(|pod| is_queued(pod));
        let queue =
            pending::place_waiting(&index, &plans.managed, self.room_mut(), waiting, awaits_retry);
        self.displaces_replicas |= queue.displaces_replicas;
        self.queue = Arc::new(queue);
    }

    /// How many of a Function's replicas the nodes hold, those that run included.
    pub fn count(&self, request: &FitRequest) -> Fit {
        let mut fit = Fit::new(self, &self.room, &self.counts, request);
        if self.queue.is_estimated {
            fit.accuracy = Accuracy::Estimated;
        }
        fit
    }

    /// Those of `nodes` on which the Pod fits, if one like it went on each in turn.
    pub fn nodes_that_fit(&self, pod: &PodInfo, nodes: &[usize]) -> Vec<usize> {
        self.fit(pod, None, nodes.iter().copied(), 1, usize::MAX)
    }

    /// A node for each of at most `wanted` more Pods like this.
    pub fn room_for(&self, pod: &PodInfo, surplus_of: Option<&Plan>, wanted: usize) -> Vec<usize> {
        self.fit(pod, surplus_of, 0..self.node_count(), u32::MAX, wanted)
    }

    /// Whether one of `nodes` would take the Pod if nothing else ran there.
    pub fn fits_if_empty(&self, pod: &PodInfo, nodes: impl IntoIterator<Item = usize>) -> bool {
        let context = self.context(None, &|_| false);
        let filters = NodeFilters::new(&context, pod);
        nodes.into_iter().map(|node_index| context.node(node_index)).any(|node| {
            let is_within = |(resource, amount)| amount <= node.node.allocatable.of(resource);
            pod.usage.amounts.iter().all(is_within) && filters.filter_node(&context, &node).is_ok()
        })
    }

    fn fit(
        &self,
        pod: &PodInfo,
        surplus_of: Option<&Plan>,
        nodes: impl Iterator<Item = usize>,
        per_node: u32,
        wanted: usize,
    ) -> Vec<usize> {
        let is_removed = |pod: &Pod| self.room.is_removed(pod);
        let context = self.context(surplus_of, &is_removed);
        let node_filters = NodeFilters::new(&context, pod);
        let mut pod_filters = PodFilters::new(&context, pod);
        let mut found = Vec::new();
        for node in nodes.map(|node_index| context.node(node_index)) {
            if !node_filters.accept(&context, &node) {
                continue;
            }
            for _ in 0..node_filters.max_replicas(&node).count.min(per_node) {
                if found.len() == wanted {
                    return found;
                }
                if pod_filters.filter(&context, &node).is_err() {
                    break;
                }
                pod_filters.add_pod(self, pod, node.index);
                found.push(node.index);
            }
        }
        found
    }

    /// What the scheduling rules are told. A surplus replica goes only where its capacity counts.
    pub fn context<'a>(
        &'a self,
        surplus_of: Option<&Plan>,
        is_excluded: &'a dyn Fn(&Pod) -> bool,
    ) -> Context<'a> {
        let mut context = Context { is_excluded, ..Context::new(self, &self.room) };
        if let Some(plan) = surplus_of {
            context.min_free = plan.policy.min_free;
            context.ignore_taints = self.plans.settings.include_tainted;
            context.surplus_node_selector = self.plans.surplus_node_selector(plan);
        }
        context
    }
}

fn count_ready_nodes(snapshot: &Snapshot, include_tainted: bool) -> Option<u32> {
    let nodes = snapshot.nodes.iter().map(|entry| &entry.node);
    let mut schedulable = nodes.filter(|node| node.ready && !node.cordoned).peekable();
    schedulable.peek()?;
    let counted = schedulable.filter(|node| include_tainted || node.taints.is_empty());
    Some(saturating_count(counted.count()))
}

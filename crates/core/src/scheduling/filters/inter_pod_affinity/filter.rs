//! The domains that a Pod must join, and those that it must stay out of.

use std::sync::Arc;

use super::{
    reasons::{AFFINITY_NOT_MET, ANTI_AFFINITY},
    self_affinity::SelfAffinity,
};
use crate::{
    model::{HashMap, Name, PodInfo, PodTerm, Shared},
    scheduling::{
        filter::{Context, Count, Dependency, Effect, Filter, Input, Locality, NodeInfo},
        index::{AntiAffinityIndex, BoundPod, ClusterIndex, PlacedTerm, TermOwners},
        node_fit::{FitLimit, NodeFit},
        signature::Signature,
        topology::{DomainSet, Topology},
    },
};

#[derive(Clone)]
pub struct InterPodAffinity {
    pod: PodInfo,
    /// For each affinity term, the domains with a Pod that matches all the terms.
    required: Vec<DomainSet>,
    /// No Pod satisfies the affinity, but this one would. So it may go anywhere, and the rest follow.
    is_first_of_group: bool,
    forbidden: Forbidden,
    /// The keys along which two such Pods exclude each other.
    self_anti_affinity: Vec<Arc<Topology>>,
}

/// What anti-affinity rules out, in either direction.
#[derive(Clone, Default)]
struct Forbidden {
    /// One set for each topology key.
    domains: Vec<DomainSet>,
    /// A node of each domain.
    nodes: Vec<usize>,
}

impl Filter for InterPodAffinity {
    fn input() -> Input {
        Input::Pods
    }

    /// Excluded Pods repel nothing. They still attract, since nothing says where else they would be.
    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        // A Pod that names its node skips the scheduler, and the kubelet knows no such rules.
        if pod.placement.nodes.name.is_some() {
            return None;
        }
        let mut filter = Self {
            pod: pod.clone(),
            required: Vec::new(),
            is_first_of_group: false,
            forbidden: Forbidden::default(),
            self_anti_affinity: Vec::new(),
        };
        for existing in terms_that_repel(context, pod) {
            filter.forbidden.insert_around(context, existing.term, existing.owners());
        }
        filter.forbidden.insert_matching(context, &pod.placement.anti_affinity);
        for term in &pod.placement.anti_affinity {
            let is_known = filter.self_anti_affinity.iter().any(|t| t.key == term.topology_key);
            if !is_known && context.cluster.term_matches(term, pod) {
                filter.self_anti_affinity.push(context.cluster.topology(&term.topology_key));
            }
        }
        filter.find_required_domains(context, pod);
        Some(filter)
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        for domains in &self.required {
            let is_met = if self.is_first_of_group {
                domains.topology.domain(node.index).is_some()
            } else {
                domains.contains(node.index)
            };
            if !is_met {
                return Err(FitLimit::Rejected(&AFFINITY_NOT_MET));
            }
        }
        if self.forbidden.domains.iter().any(|domains| domains.contains(node.index)) {
            return Err(FitLimit::Rejected(&ANTI_AFFINITY));
        }
        Ok(())
    }

    fn add_pod(&mut self, cluster: &ClusterIndex, pod: &PodInfo, node_index: usize) -> Effect {
        if *pod == self.pod {
            // Matching each replica's labels again was an eighth of a pass with fair sharing.
            for topology in &self.self_anti_affinity {
                self.forbidden.insert(cluster, &topology.key, node_index);
            }
        } else {
            self.forbidden.insert_repelling(cluster, &self.pod, pod, node_index);
            self.forbidden.insert_repelling(cluster, pod, &self.pod, node_index);
        }
        if self.is_attracted_by(cluster, pod) && self.require(node_index) {
            return Effect::MayAccept;
        }
        Effect::OnlyRejects
    }

    fn max_replicas(&self, node: &NodeInfo) -> Option<NodeFit> {
        let in_a_domain = self.self_anti_affinity.first()?.domain(node.index).is_some();
        in_a_domain.then_some(NodeFit::ONE_REPLICA)
    }

    fn signature(&self) -> Option<Signature> {
        let key = self.self_anti_affinity.first().map(|topology| topology.key.clone());
        Some(Signature::of(OneReplicaPer(key)))
    }

    /// The usual rule, anti-affinity by hostname, needs no look at the nodes that it leaves alone.
    fn locality(&self) -> Locality<'_> {
        let is_local = self.required.is_empty()
            && self.self_anti_affinity.len() <= 1
            && self.forbidden.domains.iter().all(|domains| domains.topology.one_node_per_domain);
        if is_local {
            Locality::Node { rejected: Some(&self.forbidden.nodes) }
        } else {
            Locality::Cluster
        }
    }

    fn count_replicas(&self, context: &Context, fits: &mut [NodeFit]) -> Option<Count> {
        for (node_index, fit) in fits.iter_mut().enumerate() {
            if fit.is_feasible()
                && let Err(limit) = self.filter(context, &context.node(node_index))
            {
                *fit = NodeFit::none(limit);
            }
        }
        let running = context.replicas.iter().filter(|replica| replica.pod.is_running());
        let running_on: Vec<_> = running.map(|replica| replica.node_index).collect();
        let group_by = if self.is_first_of_group { &self.required[..] } else { &[] };
        let self_affinity = SelfAffinity { apart_by: &self.self_anti_affinity, group_by };
        Some(self_affinity.limit(fits, &running_on))
    }

    fn ignores_replicas(&self, context: &Context) -> bool {
        self.self_anti_affinity.is_empty()
            && (self.required.is_empty() || !self.is_attracted_by(context.cluster, &self.pod))
    }

    /// Such as the Pods of a StatefulSet, which differ only in labels that no term reads.
    fn is_valid_for(&self, context: &Context, next: &PodInfo) -> bool {
        let ours = &self.pod.placement;
        let theirs = &next.placement;
        if theirs.nodes.name.is_some()
            || ours.affinity != theirs.affinity
            || ours.anti_affinity != theirs.anti_affinity
        {
            return false;
        }
        let matches_both_or_neither = |term: &Shared<PodTerm>| {
            context.cluster.term_matches(term, &self.pod)
                == context.cluster.term_matches(term, next)
        };
        let repelling = |pod| terms_that_repel(context, pod).map(|existing| existing.term);
        ours.affinity.iter().chain(&ours.anti_affinity).all(matches_both_or_neither)
            && repelling(&self.pod).eq(repelling(next))
    }

    /// Affinity is left out: a replica may not count on another Function's replicas.
    fn dependencies(cluster: &ClusterIndex, pods: &[&PodInfo]) -> Option<Vec<Dependency>> {
        let mut index = AntiAffinityIndex::default();
        for (position, pod) in pods.iter().enumerate() {
            for term in &pod.placement.anti_affinity {
                index.insert(term, position);
            }
        }
        let mut matched = HashMap::<_, Vec<usize>>::default();
        for (position, pod) in pods.iter().enumerate() {
            for entry in index.candidates(&pod.labels) {
                if cluster.term_matches(&entry.term, pod) {
                    matched.entry(&entry.term).or_default().push(position);
                }
            }
        }
        let mut dependencies = Vec::new();
        for TermOwners { term, owners } in index.entries() {
            let matched = matched.remove(term).unwrap_or_default();
            dependencies.push(Dependency { of: owners.clone(), on: matched.clone() });
            dependencies.push(Dependency { of: matched, on: owners.clone() });
        }
        Some(dependencies)
    }
}

#[derive(PartialEq, Eq, Hash)]
struct OneReplicaPer(Option<Name>);

impl InterPodAffinity {
    fn find_required_domains(&mut self, context: &Context, pod: &PodInfo) {
        let cluster = context.cluster;
        let Some(first_term) = pod.placement.affinity.first() else { return };
        for term in &pod.placement.affinity {
            self.required.push(DomainSet::new(cluster.topology(&term.topology_key)));
        }
        if self.is_attracted_by(cluster, pod) {
            self.is_first_of_group = true;
            for replica in context.replicas {
                self.require(replica.node_index);
            }
        }
        for other in context.pods_matching(first_term) {
            if self.required.len() == 1 || self.is_attracted_by(cluster, &other.pod.info) {
                self.require(other.node_index);
            }
        }
    }

    fn is_attracted_by(&self, cluster: &ClusterIndex, other: &PodInfo) -> bool {
        self.pod.placement.affinity.iter().all(|term| cluster.term_matches(term, other))
    }

    /// Records an attracting Pod on this node. Returns whether any of its domains is new.
    fn require(&mut self, node_index: usize) -> bool {
        let mut is_new = false;
        for domains in &mut self.required {
            is_new |= domains.insert(node_index);
        }
        if is_new {
            self.is_first_of_group = false;
        }
        is_new
    }
}

impl Forbidden {
    fn insert_around<'a>(
        &mut self,
        context: &Context,
        term: &PodTerm,
        pods: impl Iterator<Item = &'a BoundPod>,
    ) {
        let position = self.position(context.cluster, &term.topology_key);
        let domains = &mut self.domains[position];
        for BoundPod { node_index, pod } in pods {
            let matters = !domains.contains(*node_index) && !(context.is_excluded)(pod);
            if matters && domains.insert(*node_index) {
                self.nodes.push(*node_index);
            }
        }
    }

    /// The terms of one topology key are looked up together, so that each node is visited once.
    fn insert_matching(&mut self, context: &Context, terms: &[Shared<PodTerm>]) {
        let mut terms: Vec<_> = terms.iter().collect();
        terms.sort_by_key(|term| &term.topology_key);
        for same_key in terms.chunk_by(|a, b| a.topology_key == b.topology_key) {
            let position = self.position(context.cluster, &same_key[0].topology_key);
            let domains = &mut self.domains[position];
            if domains.topology.domain_count() == 0 {
                continue;
            }
            for node_index in context.nodes_matching_any(same_key) {
                if domains.insert(node_index) {
                    self.nodes.push(node_index);
                }
            }
        }
    }

    /// For each term of `owner` that matches `other`.
    fn insert_repelling(
        &mut self,
        cluster: &ClusterIndex,
        owner: &PodInfo,
        other: &PodInfo,
        node_index: usize,
    ) {
        for term in &owner.placement.anti_affinity {
            if cluster.term_matches(term, other) {
                self.insert(cluster, &term.topology_key, node_index);
            }
        }
    }

    fn insert(&mut self, cluster: &ClusterIndex, key: &Name, node_index: usize) {
        let position = self.position(cluster, key);
        if self.domains[position].insert(node_index) {
            self.nodes.push(node_index);
        }
    }

    fn position(&mut self, cluster: &ClusterIndex, key: &Name) -> usize {
        if let Some(position) = self.domains.iter().position(|set| set.topology.key == *key) {
            return position;
        }
        self.domains.push(DomainSet::new(cluster.topology(key)));
        self.domains.len() - 1
    }
}

/// The anti-affinity terms of bound and assumed Pods that match this one.
fn terms_that_repel<'a>(
    context: &Context<'a>,
    pod: &'a PodInfo,
) -> impl Iterator<Item = PlacedTerm<'a, BoundPod>> {
    let cluster = context.cluster;
    let of_bound = cluster.bound_pods.anti_affinity(&pod.labels);
    let of_assumed = context.room.anti_affinity.candidates(&pod.labels).map(PlacedTerm::new);
    of_bound.chain(of_assumed).filter(move |entry| cluster.term_matches(entry.term, pod))
}

//! Required inter-Pod affinity and anti-affinity, for one kind of Pod.

use std::sync::Arc;

use super::{
    FitLimit,
    cluster::Cluster,
    crowd::Resident,
    outcome::{Absent, Outcome},
    topology::{Marks, Topology},
};
use crate::model::{Pod, PodInfo, PodTerm, Shared};

#[derive(Default)]
pub struct Rules {
    barred: Vec<Marks>,
    /// A node of each domain that other Pods bar.
    pub barring: Vec<usize>,
    /// One for each affinity term.
    needed: Vec<Marks>,
    attracts_itself: bool,
    /// No Pod satisfies the affinity yet, so the first may go anywhere and the rest follow it.
    pub pioneer: bool,
    /// The keys along which two such Pods exclude each other.
    pub apart: Vec<Arc<Topology>>,
}

/// All that a Pod's labels contribute to its rules. Pods that agree in it can share them.
#[derive(PartialEq)]
pub struct Signature(Vec<Shared<PodTerm>>);

impl Signature {
    pub fn of(cluster: &Cluster, outcome: &Outcome, profile: &PodInfo) -> Self {
        let own = profile.placement.affinity.iter().chain(&profile.placement.anti_affinity);
        let theirs = holders(cluster, outcome, profile).map(|(term, _)| term);
        Self(own.filter(|term| cluster.matches(term, profile)).chain(theirs).cloned().collect())
    }
}

/// The anti-affinity terms of other Pods that match this one.
fn holders<'a>(
    cluster: &'a Cluster,
    outcome: &'a Outcome,
    profile: &'a PodInfo,
) -> impl Iterator<Item = &'a (Shared<PodTerm>, Vec<Resident>)> {
    let near = cluster.holders.near(&profile.labels).chain(outcome.holders.near(&profile.labels));
    near.filter(|(term, _)| cluster.matches(term, profile))
}

fn matching<'a>(
    cluster: &'a Cluster,
    outcome: &'a Outcome,
    term: &'a Shared<PodTerm>,
) -> impl Iterator<Item = &'a Resident> {
    let matches = |pod: &Pod| cluster.matches(term, &pod.info);
    cluster.crowd().matching(term, matches).chain(outcome.guests.matching(term, matches))
}

impl Rules {
    /// Pods that are `gone` repel nothing. They still attract, since nothing says where they would
    /// be instead.
    pub fn new(cluster: &Cluster, outcome: &Outcome, profile: &PodInfo, gone: Absent) -> Self {
        let (placement, mut rules) = (&profile.placement, Self::default());
        // A Pod that names its node skips the scheduler, and the kubelet knows no such rules.
        if placement.nodes.name.is_some() {
            return rules;
        }
        for (term, residents) in holders(cluster, outcome, profile) {
            rules.bar(cluster.topology(&term.topology_key), residents.iter(), gone);
        }
        for term in &placement.anti_affinity {
            let topology = cluster.topology(&term.topology_key);
            rules.bar(topology.clone(), matching(cluster, outcome, term), gone);
            let known = rules.apart.iter().any(|other| Arc::ptr_eq(other, &topology));
            if !known && cluster.matches(term, profile) {
                rules.apart.push(topology);
            }
        }
        if let Some(first) = placement.affinity.first() {
            let terms = || placement.affinity.iter();
            let suits = |pod: &PodInfo| terms().all(|term| cluster.matches(term, pod));
            rules.needed = terms().map(|t| Marks::new(cluster.topology(&t.topology_key))).collect();
            rules.attracts_itself = suits(profile);
            rules.pioneer = rules.attracts_itself;
            for resident in matching(cluster, outcome, first) {
                if placement.affinity.len() == 1 || suits(&resident.pod.info) {
                    rules.attract(resident.node);
                }
            }
        }
        rules
    }

    /// Whether no Pod has a bearing on any node but its own.
    pub fn are_local(&self) -> bool {
        self.needed.is_empty()
            && self.apart.len() <= 1
            && self.barred.iter().all(|marks| marks.topology.discrete)
    }

    pub fn blocks(&self, node: usize) -> Option<FitLimit> {
        let met = |marks: &Marks| {
            if self.pioneer { marks.topology.domain(node).is_some() } else { marks.has(node) }
        };
        if !self.needed.iter().all(met) {
            Some(FitLimit::Affinity)
        } else if self.barred.iter().any(|marks| marks.has(node)) {
            Some(FitLimit::AntiAffinity)
        } else {
            None
        }
    }

    /// Nodes with the same answer can follow the same pioneer.
    pub fn neighbourhood(&self, node: usize) -> impl Iterator<Item = Option<usize>> {
        self.needed.iter().map(move |marks| marks.topology.domain(node))
    }

    /// Records that the next such Pods may join one on this node.
    pub fn follow(&mut self, node: usize) {
        if self.attracts_itself {
            self.attract(node);
        }
    }

    /// Records one such Pod on this node.
    pub fn admit(&mut self, node: usize) {
        self.follow(node);
        for marks in &mut self.barred {
            if self.apart.iter().any(|topology| Arc::ptr_eq(topology, &marks.topology)) {
                marks.set(node, true);
            }
        }
    }

    fn attract(&mut self, node: usize) {
        for marks in &mut self.needed {
            self.pioneer &= !marks.set(node, true);
        }
    }

    fn bar<'a>(
        &mut self,
        topology: Arc<Topology>,
        residents: impl Iterator<Item = &'a Resident>,
        gone: Absent,
    ) {
        let known = self.barred.iter().position(|marks| Arc::ptr_eq(&marks.topology, &topology));
        let at = known.unwrap_or_else(|| {
            self.barred.push(Marks::new(topology));
            self.barred.len() - 1
        });
        let marks = &mut self.barred[at];
        for resident in residents {
            if !marks.has(resident.node) && !gone(&resident.pod) {
                self.barring.extend(marks.set(resident.node, true).then_some(resident.node));
            }
        }
    }
}

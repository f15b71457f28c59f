//! Gives room to waiting Pods before any replica gets it.
//!
//! The scheduler picks among nodes by score, with random ties. Where the choices are few, each is
//! followed, and a verdict takes the lowest. Otherwise each Pod goes to the first node that accepts it.

use std::{cmp::Reverse, ops::Range, sync::Arc};

use super::{
    cluster::Cluster,
    crowd::Resident,
    grid::Need,
    outcome::{Absent, Outcome},
    rules::{Rules, Signature},
};
use crate::{
    fission::{MinFree, Owners},
    model::{HashMap, HashSet, NodeRules, Pod, PodInfo, PodUsage, Shared},
};

const MOST_PODS: usize = 16;
const MOST_STATES: usize = 600;
/// States times nodes.
const MOST_CELLS: usize = 8192;

pub struct Outcomes {
    /// Never empty.
    pub all: Vec<Outcome>,
    /// Whether there were too many to follow.
    pub guessed: bool,
}

pub fn pods<'a>(cluster: &'a Cluster, managed: &'a Owners) -> impl Iterator<Item = &'a Arc<Pod>> {
    let unbound = cluster.snapshot.unbound.iter();
    unbound.filter(|pod| !pod.terminating && !pod.is_gated() && !managed.owns(pod))
}

pub fn seat(cluster: &Cluster, managed: &Owners) -> Outcomes {
    let mut start = Outcome::new(cluster);
    let mut queue = Vec::new();
    for pod in pods(cluster, managed) {
        match pod.nominated.as_ref().and_then(|node| cluster.snapshot.position(node)) {
            Some(node) => {
                start.seat(node, pod);
                let mut neighbours = cluster.snapshot.nodes[node].pods.indexed.iter();
                start.yielded |= neighbours.any(|other| managed.owns(other))
                    && pod.amounts().iter().any(|(name, _)| start.grid.free(node, name) < 0);
            }
            None => queue.push(pod),
        }
    }
    // Siblings have similar names, so the stable sort keeps them together.
    queue.sort_by_key(|pod| Reverse(pod.info.priority));

    let mut usher = Usher::new(cluster, &|_| false);
    let hopeful = queue.iter().copied().filter(|pod| !usher.search(&start, pod).is_empty());
    let hopeful: Vec<_> = hopeful.collect();
    let mut outcomes = if let Some(all) = follow_all(cluster, &start, &hopeful) {
        Outcomes { all, guessed: false }
    } else {
        let before = start.guests.residents.len();
        usher.seat_all(&mut start, &hopeful);
        Outcomes { guessed: start.guests.residents.len() > before, all: vec![start] }
    };
    queue.retain(|pod| pod.is_unschedulable() && pod.info.placement.unmodelled.is_empty());
    for outcome in &mut outcomes.all {
        displace(cluster, managed, outcome, &queue);
    }
    outcomes
}

/// Every end state that the scheduler can reach, unless they are too many.
fn follow_all(cluster: &Cluster, start: &Outcome, pods: &[&Arc<Pod>]) -> Option<Vec<Outcome>> {
    if pods.len() > MOST_PODS {
        return None;
    }
    let budget = MOST_STATES.min(MOST_CELLS / cluster.size().max(1)).max(1);
    // Pods with one profile are interchangeable, so a state names each by the first of its kind.
    let kind = |pod: &Pod| pods.iter().position(|other| other.info == pod.info);
    let kinds: Vec<usize> = pods.iter().filter_map(|pod| kind(pod)).collect();
    let (mut open, mut seen, mut ends) = (vec![Vec::new()], HashSet::default(), Vec::new());
    while let Some(state) = open.pop() {
        let (mut outcome, mut left) = (start.clone(), (0..pods.len()).collect::<Vec<_>>());
        for (kind, node) in &state {
            let at = left.iter().position(|pod| kinds[*pod] == *kind)?;
            outcome.seat(*node, pods[left.remove(at)]);
        }
        let mut served = None;
        for (pod, kind) in left.into_iter().map(|at| (pods[at], kinds[at])) {
            if served.is_some_and(|priority| priority > pod.info.priority) {
                break;
            }
            let need = outcome.grid.need(pod.amounts(), &MinFree::default());
            let rules = Rules::new(cluster, &outcome, &pod.info, &|_| false);
            let usher = Usher::new(cluster, &|_| false);
            for node in 0..cluster.size() {
                if usher.accepts(&outcome, node, &pod.info, &need, &rules) {
                    served = Some(pod.info.priority);
                    let mut next = state.clone();
                    next.insert(next.partition_point(|seat| *seat < (kind, node)), (kind, node));
                    if seen.insert(next.clone()) {
                        open.push(next);
                    }
                    (seen.len() <= budget).then_some(())?;
                }
            }
        }
        if served.is_none() {
            ends.push(outcome);
        }
    }
    Some(ends)
}

/// Seats Pods that the scheduler gave up on in room that lower-priority replicas hold.
fn displace(cluster: &Cluster, managed: &Owners, outcome: &mut Outcome, pods: &[&Arc<Pod>]) {
    if pods.is_empty() {
        return;
    }
    let seated: HashSet<_> = outcome.guests.residents.iter().map(|g| g.pod.key.clone()).collect();
    let pods: Vec<_> = pods.iter().copied().filter(|pod| !seated.contains(&pod.key)).collect();
    let replicas = managed.iter().flat_map(|owner| &cluster.family(owner).residents);
    let mut replicas: Vec<&Resident> = replicas.collect();
    replicas.sort_by_cached_key(|replica| replica.pod.info.priority);
    let outranked = |pod: &Pod| {
        replicas.partition_point(|replica| replica.pod.info.priority < pod.info.priority)
    };
    for rank in pods.chunk_by(|a, b| outranked(a) == outranked(b)) {
        let (weaker, priority) = (&replicas[..outranked(rank[0])], rank[0].info.priority);
        if weaker.is_empty() {
            break;
        }
        let before = outcome.guests.residents.len();
        let gone = |pod: &Pod| pod.info.priority < priority && managed.owns(pod);
        for replica in weaker {
            outcome.grid.give_back(replica.node, replica.pod.amounts());
        }
        Usher::new(cluster, &gone).seat_all(outcome, rank);
        for replica in weaker {
            outcome.grid.take(replica.node, replica.pod.amounts());
        }
        outcome.yielded |= outcome.guests.residents.len() > before;
    }
}

/// Seats Pods on the first node that accepts them. Room only shrinks meanwhile, so a node that
/// turned one Pod away is never asked again for its like.
struct Usher<'a> {
    cluster: &'a Cluster,
    gone: Absent<'a>,
    searches: HashMap<(Shared<PodUsage>, Shared<NodeRules>), Range<usize>>,
}

/// Consecutive Pods under the same rules.
struct Run<'a> {
    info: &'a PodInfo,
    signature: Signature,
    rules: Rules,
    next: usize,
}

impl<'a> Usher<'a> {
    fn new(cluster: &'a Cluster, gone: Absent<'a>) -> Self {
        Self { cluster, gone, searches: HashMap::default() }
    }

    /// The nodes still worth asking. The first has room and suits the Pod, other Pods aside.
    fn search(&mut self, outcome: &Outcome, pod: &Pod) -> Range<usize> {
        let (cluster, nodes) = (self.cluster, &pod.info.placement.nodes);
        let search = self.searches.entry((pod.info.usage.clone(), nodes.clone()));
        let range = search.or_insert_with(|| match nodes.only_node() {
            Some(name) => cluster.snapshot.position(name).map_or(0..0, |node| node..node + 1),
            None => 0..cluster.size(),
        });
        let need = outcome.grid.need(pod.amounts(), &MinFree::default());
        let found = range.clone().find(|at| suits(cluster, outcome, *at, nodes, &need));
        range.start = found.unwrap_or(range.end);
        range.clone()
    }

    fn accepts(
        &self,
        outcome: &Outcome,
        node: usize,
        pod: &PodInfo,
        need: &Need,
        rules: &Rules,
    ) -> bool {
        rules.blocks(node).is_none()
            && suits(self.cluster, outcome, node, &pod.placement.nodes, need)
            && !outcome.port_taken(self.cluster, node, &pod.placement, self.gone)
    }

    fn seat_all(&mut self, outcome: &mut Outcome, pods: &[&Arc<Pod>]) {
        let mut left = self.seat_each(outcome, pods);
        // A Pod may have been waiting for the company of a later one.
        left.retain(|pod| !pod.info.placement.affinity.is_empty());
        self.seat_each(outcome, &left);
    }

    fn seat_each<'p>(&mut self, outcome: &mut Outcome, pods: &[&'p Arc<Pod>]) -> Vec<&'p Arc<Pod>> {
        let (mut left, mut last) = (Vec::new(), None::<Run>);
        for &pod in pods {
            let (profile, range) = (&*pod.info, self.search(outcome, pod));
            if range.is_empty() {
                continue;
            }
            let signature = Signature::of(self.cluster, outcome, profile);
            let alike = |run: &Run| {
                (&run.info.usage, &run.info.placement, &run.signature)
                    == (&profile.usage, &profile.placement, &signature)
            };
            last = last.filter(alike);
            let run = last.get_or_insert_with(|| {
                let rules = Rules::new(self.cluster, outcome, profile, self.gone);
                Run { info: profile, signature, rules, next: 0 }
            });
            let need = outcome.grid.need(pod.amounts(), &MinFree::default());
            let found = (range.start.max(run.next)..range.end)
                .find(|node| self.accepts(outcome, *node, profile, &need, &run.rules));
            run.next = found.unwrap_or(range.end);
            match found {
                Some(node) => {
                    run.rules.admit(node);
                    outcome.seat(node, pod);
                }
                None => left.push(pod),
            }
        }
        left
    }
}

fn suits(cluster: &Cluster, outcome: &Outcome, at: usize, nodes: &NodeRules, need: &Need) -> bool {
    let node = cluster.node(at);
    need.fits(outcome.grid.row(at), node) && nodes.exclusion(node, false).is_none()
}

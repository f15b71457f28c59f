//! The ways in which contestants' replicas exclude each other: anti-affinity and host ports.

use std::sync::Arc;

use super::contest::Contestant;
use crate::{
    capacity::{cluster::Cluster, crowd::Holders, topology::Topology},
    model::{HashMap, HashSet, HostPort},
};

/// A channel is one term or port. Its holders and the Pods that it matches cannot share a domain.
#[derive(Default)]
pub struct Channels {
    /// By channel. `None` makes each node a domain.
    topologies: Vec<Option<Arc<Topology>>>,
    /// By contestant.
    ends: Vec<Vec<(usize, End)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum End {
    Holds,
    Matches,
}

/// Channel, domain and the end that is present there.
pub type Presence = HashSet<(usize, usize, End)>;

impl Channels {
    pub fn new(cluster: &Cluster, contestants: &[Contestant]) -> Self {
        let mut channels =
            Self { topologies: Vec::new(), ends: vec![Vec::new(); contestants.len()] };
        let (mut terms, mut index) = (HashMap::default(), Holders::default());
        let mut ports = HashMap::<&HostPort, usize>::default();
        for (at, placement) in contestants.iter().map(|c| &c.info.placement).enumerate() {
            for term in placement.anti_affinity.iter().filter(|_| placement.nodes.name.is_none()) {
                let channel = *terms.entry(term).or_insert_with(|| {
                    index.push(term, channels.topologies.len());
                    channels.open(Some(cluster.topology(&term.topology_key)))
                });
                channels.ends[at].push((channel, End::Holds));
            }
            for port in &placement.ports {
                let channel = *ports.entry(port).or_insert_with(|| channels.open(None));
                channels.ends[at].push((channel, End::Holds));
            }
        }
        for (ends, profile) in channels.ends.iter_mut().zip(contestants.iter().map(|c| &c.info)) {
            let terms =
                index.near(&profile.labels).filter(|(term, _)| cluster.matches(term, profile));
            ends.extend(terms.map(|(_, channel)| (channel[0], End::Matches)));
            for ours in &profile.placement.ports {
                let clashing = ports.iter().filter(|(port, _)| port.conflicts_with(ours));
                ends.extend(clashing.map(|(_, channel)| (*channel, End::Matches)));
            }
        }
        channels
    }

    pub fn binds(&self, contestant: usize) -> bool {
        !self.ends[contestant].is_empty()
    }

    pub fn allow(&self, presence: &Presence, contestant: usize, node: usize) -> bool {
        self.at(contestant, node).all(|(channel, domain, end)| {
            let other = if end == End::Holds { End::Matches } else { End::Holds };
            !presence.contains(&(channel, domain, other))
        })
    }

    pub fn at(&self, contestant: usize, node: usize) -> impl Iterator<Item = (usize, usize, End)> {
        self.ends[contestant].iter().filter_map(move |(channel, end)| {
            let domain = self.topologies[*channel].as_ref().map_or(Some(node), |t| t.domain(node));
            Some((*channel, domain?, *end))
        })
    }

    fn open(&mut self, topology: Option<Arc<Topology>>) -> usize {
        self.topologies.push(topology);
        self.topologies.len() - 1
    }
}

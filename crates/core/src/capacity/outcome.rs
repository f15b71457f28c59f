//! The cluster after one way of seating the waiting Pods.

use std::sync::Arc;

use super::{
    base::Bases,
    cluster::Cluster,
    crowd::{Crowd, Holders, Resident},
    grid::Grid,
};
use crate::model::{HashMap, Placement, Pod};

/// Says which Pods to treat as gone.
pub type Absent<'a> = &'a dyn Fn(&Pod) -> bool;

#[derive(Clone)]
pub struct Outcome {
    pub grid: Grid,
    /// The waiting Pods that got room.
    pub guests: Crowd,
    pub holders: Holders<Resident>,
    /// Whether a guest took room that replicas hold.
    pub yielded: bool,
    pub bases: Bases,
    with_ports: HashMap<usize, Vec<Arc<Pod>>>,
}

impl Outcome {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            grid: Grid::new(&cluster.snapshot.nodes),
            guests: Crowd::default(),
            holders: Holders::default(),
            yielded: false,
            bases: Bases::default(),
            with_ports: HashMap::default(),
        }
    }

    pub fn seat(&mut self, node: usize, pod: &Arc<Pod>) {
        self.grid.take(node, pod.amounts());
        self.holders.admit(node, pod);
        self.guests.push(Resident { node, pod: pod.clone() });
        if !pod.info.placement.ports.is_empty() {
            self.with_ports.entry(node).or_default().push(pod.clone());
        }
    }

    pub fn port_taken(&self, cluster: &Cluster, node: usize, by: &Placement, gone: Absent) -> bool {
        let bound = || &cluster.snapshot.nodes[node].pods.indexed;
        let guests = || self.with_ports.get(&node).into_iter().flatten();
        let clashes = |pod: &Arc<Pod>| by.shares_port_with(&pod.info.placement) && !gone(pod);
        !by.ports.is_empty() && bound().iter().chain(guests()).any(clashes)
    }
}

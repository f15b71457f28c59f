//! The interface of a scheduling rule.
//!
//! It follows kube-scheduler's `PreFilter`, `Filter` and `AddPod`. The other methods let a rule
//! allow a shortcut. Their defaults allow none, so a rule that leaves them out is slow but right.

use dyn_clone::DynClone;

use super::{
    free_layout::RowLayout,
    free_resources::FreeResources,
    index::{BoundPod, ClusterIndex},
    node_fit::{FitLimit, NodeFit},
    room::Room,
    signature::Signature,
};
use crate::{
    fission::MinFree,
    model::{Deployment, LabelSelector, Name, Node, Pod, PodInfo, PodTerm, Shared},
};

/// One rule, prepared for one Pod.
pub trait Filter: DynClone + Send + Sync {
    /// What [`filter`](Self::filter) reads.
    fn input() -> Input
    where
        Self: Sized;

    /// `None` if the rule cannot reject a node for this Pod, whatever else is placed.
    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self>
    where
        Self: Sized;

    /// May the Pod go on this node?
    fn filter(&self, context: &Context, node: &NodeInfo) -> Result<(), FitLimit>;

    /// Announces a Pod that was placed after `pre_filter`. Every rule of [`Input::Pods`] needs it.
    fn add_pod(&mut self, _cluster: &ClusterIndex, _pod: &PodInfo, _node_index: usize) -> Effect {
        Effect::OnlyRejects
    }

    /// The most such Pods that the node holds, or `None` if the rule sets no such limit. It may
    /// read the Node and its free resources. A rule that reads Pods for it must have no signature.
    fn max_replicas(&self, _node: &NodeInfo) -> Option<NodeFit> {
        None
    }

    /// Allows caching. Two filters with one signature give the same `max_replicas` for the same
    /// Node and free resources. Unless they read Pods, `filter` agrees too.
    fn signature(&self) -> Option<Signature> {
        None
    }

    /// For [`Input::Pods`]. Allows counting each node on its own.
    fn locality(&self) -> Locality<'_> {
        Locality::Cluster
    }

    /// For [`Locality::Cluster`]. Spares placing replicas one by one: lowers each node's fit to what
    /// this rule leaves of it. With `None`, the fits must be untouched.
    fn count_replicas(&self, _context: &Context, _fits: &mut [NodeFit]) -> Option<Count> {
        None
    }

    /// For [`Locality::Cluster`]. Allows another rule's `count_replicas`, if placing replicas changes
    /// none of this rule's answers.
    fn ignores_replicas(&self, _context: &Context) -> bool {
        false
    }

    /// For [`Input::Pods`]. Spares a `pre_filter`, if that would give this filter for the next Pod.
    fn is_valid_for(&self, _context: &Context, _next: &PodInfo) -> bool {
        false
    }

    /// For [`Input::Pods`]. Spares announcing each of these Pods to all the others.
    fn dependencies(_cluster: &ClusterIndex, _pods: &[&PodInfo]) -> Option<Vec<Dependency>>
    where
        Self: Sized,
    {
        None
    }

    /// Spares a search, if every node but this one is rejected.
    fn only_node(&self) -> Option<&Name> {
        None
    }
}

dyn_clone::clone_trait_object!(Filter);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    /// The Node alone. Placing Pods never changes the answer.
    Node,
    /// Its free resources too. The rule must give `max_replicas`, and less room never suits it better.
    FreeResources,
    /// Other Pods: those on nodes at `pre_filter`, and those that `add_pod` announces.
    Pods,
}

pub enum Locality<'a> {
    /// A Pod bears on its own node only, and lifts no rejection. `max_replicas` says all that
    /// replicas do to each other.
    Node {
        /// The only nodes that are rejected, if the rule knows them.
        rejected: Option<&'a [usize]>,
    },
    /// Any Pod may bear on any node.
    Cluster,
}

/// What a placed Pod has done to a filter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Every node that was rejected still is.
    OnlyRejects,
    MayAccept,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Count {
    Exact,
    /// Another order of scheduling could place more.
    OrderDependent,
    /// One likely order was followed. Another could place more or fewer.
    Estimated,
}

/// Placing any of the Pods `on` can change the answers for those `of`. Both are positions.
pub struct Dependency {
    pub of: Vec<usize>,
    pub on: Vec<usize>,
}

/// All that a filter may know besides its Pod.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub cluster: &'a ClusterIndex,
    /// Read its assumed Pods in `pre_filter` only. Later ones come by `add_pod`.
    pub room: &'a Room,
    /// Whether a Pod is to be treated as gone.
    pub is_excluded: &'a dyn Fn(&Pod) -> bool,
    /// When replicas are counted, those that have a node already. They are excluded too.
    pub replicas: &'a [&'a BoundPod],
    /// Theirs, which tells whether a rollout is about to replace them.
    pub deployment: Option<&'a Deployment>,
    pub min_free: MinFree,
    pub ignore_taints: bool,
    pub surplus_node_selector: Option<&'a Shared<LabelSelector>>,
}

impl<'a> Context<'a> {
    /// The cluster as the scheduler sees it.
    pub fn new(cluster: &'a ClusterIndex, room: &'a Room) -> Self {
        Self {
            cluster,
            room,
            is_excluded: &|_| false,
            replicas: &[],
            deployment: None,
            min_free: MinFree::default(),
            ignore_taints: false,
            surplus_node_selector: None,
        }
    }

    pub fn node(&self, index: usize) -> NodeInfo<'a> {
        NodeInfo::new(self.cluster, &self.room.free, index)
    }

    /// Bound and assumed ones, whether excluded or not.
    pub fn pods_matching(
        &self,
        term: &Shared<PodTerm>,
    ) -> impl Iterator<Item = &'a BoundPod> + use<'a> {
        let bound = self.cluster.bound_pods.matching(term, self.cluster);
        bound.chain(self.room.assumed_pods.matching(term, self.cluster))
    }

    /// The node of each Pod that matches any of the terms and is not excluded. Some are repeated.
    pub fn nodes_matching_any(&self, terms: &[&Shared<PodTerm>]) -> Vec<usize> {
        let Self { cluster, room, is_excluded, .. } = *self;
        let mut nodes = cluster.bound_pods.nodes_matching_any(terms, cluster, is_excluded);
        nodes.extend(room.assumed_pods.nodes_matching_any(terms, cluster, is_excluded));
        nodes
    }
}

#[derive(Clone, Copy)]
pub struct NodeInfo<'a> {
    pub index: usize,
    pub node: &'a Node,
    /// Its row of [`FreeResources`].
    pub free: &'a [i128],
    pub layout: RowLayout<'a>,
}

impl<'a> NodeInfo<'a> {
    pub fn new(cluster: &'a ClusterIndex, free: &'a FreeResources, index: usize) -> Self {
        Self {
            index,
            node: cluster.node(index),
            free: free.row(index),
            layout: free.row_layout(index),
        }
    }

    pub fn free_in_column(&self, column: usize) -> i128 {
        self.layout.position(column).map_or(0, |position| self.free[position])
    }
}

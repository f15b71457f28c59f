//! The Functions that share, and the cluster without their replicas.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::{
    demand::demand,
    node_cursor::NodeOrder,
    participant::{Group, GroupCost, Participant, QuotaCost, WHOLE_SHARE},
};
use crate::{
    capacity::{
        namespace_weight, object_counts,
        plan::Plan,
        quota::{self, QuotaFit},
        settings::Sharing,
        state::ClusterState,
    },
    fission::Owners,
    model::{HashMap, Key, Name, Pod, PodInfo},
    scheduling::{
        Fit, FitCache, FitRequest, Simulation, filter::Dependency, filter_set::PodFilters,
        replicas_on_nodes, saturating_count, signature::Signature,
    },
};

/// Whose replicas a participant's bear on, or the other way round, beyond taking resources.
#[derive(Clone, PartialEq, Eq)]
pub enum Link {
    None,
    /// Only its own on the same node, by the rules with these signatures.
    OwnOnNode(Vec<Signature>),
    Other,
}

pub struct Participants {
    /// Sorted by key.
    pub all: Vec<Participant>,
    /// Their positions, in the order in which those with equal shares take their turns.
    pub tie_order: Vec<usize>,
    pub groups: Vec<Group>,
    pub tally_count: usize,
    pub owners: Owners,
    /// With the requests of their Pods released.
    pub simulation: Simulation,
    /// What is left of each quota item without their Pods.
    pub budgets: Vec<i128>,
    /// How their replicas bear on each other, beyond taking resources.
    pub dependencies: Vec<Dependency>,
    /// By participant.
    pub links: Vec<Link>,
    /// By participant. Those of one shape use the same nodes, and need the same resources of them.
    pub shape_of: Vec<usize>,
    pub shape_count: usize,
    /// By participant. Those that are placed alike share a cursor.
    pub cursor_of: Vec<usize>,
    /// By cursor.
    pub node_orders: Vec<Arc<NodeOrder>>,
    cache: FitCache,
    /// By quota and item.
    budget_positions: HashMap<(Key, Name), usize>,
    /// Each distinct set of usable nodes, with its position.
    node_sets: HashMap<Arc<FixedBitSet>, usize>,
}

impl Participants {
    /// `earlier` spares the work for nodes that are as they were there.
    pub fn new<'a>(
        state: &ClusterState,
        plans: impl Iterator<Item = &'a Plan>,
        earlier: Option<(&ClusterState, &Self)>,
    ) -> Self {
        let mut functions: Vec<_> =
            plans.filter_map(|plan| Some((plan, creatable_replica(state, plan)?))).collect();
        functions.sort_by(|(a, _), (b, _)| a.function.key.cmp(&b.function.key));
        let owners: Owners = functions.iter().map(|(plan, _)| plan.owner.clone()).collect();
        let mut participants = Self {
            all: Vec::with_capacity(functions.len()),
            simulation: without_replicas(state, &owners),
            tie_order: Vec::new(),
            groups: Vec::new(),
            tally_count: 0,
            owners,
            shape_of: Vec::new(),
            shape_count: 0,
            budgets: Vec::new(),
            dependencies: Vec::new(),
            links: Vec::new(),
            cursor_of: Vec::new(),
            node_orders: Vec::new(),
            cache: FitCache::default(),
            budget_positions: HashMap::default(),
            node_sets: HashMap::default(),
        };
        if let Some((earlier_state, earlier)) = earlier
            && let Some(changed_nodes) =
                state.changed_nodes(&participants.simulation, earlier_state, &earlier.simulation)
        {
            participants.cache.inherit(&earlier.cache, changed_nodes);
        }

        let mut quotas_by_size = HashMap::default();
        for (plan, replica) in functions {
            let tiers = plan
                .tiers
                .as_ref()
                .map(|tiers| (&tiers.base, &tiers.surplus, plan.function.floor()));
            let quotas = quotas_by_size
                .entry((replica.namespace.clone(), replica.usage.clone(), tiers))
                .or_insert_with(|| participants.quota_fits(state, plan, &replica));
            participants.add(state, plan, replica, quotas);
        }
        let contention = participants.contention(state);
        participants.weigh_replicas(&contention);
        participants.order_ties();
        participants.link(state, &contention);
        participants
    }

    pub fn position(&self, key: &Key) -> Option<usize> {
        self.all.binary_search_by(|participant| participant.key.cmp(key)).ok()
    }

    fn add(&mut self, state: &ClusterState, plan: &Plan, replica: PodInfo, quotas: &[QuotaFit]) {
        for fit in quotas {
            self.budget_positions.entry((fit.quota.clone(), fit.item.clone())).or_insert_with(
                || {
                    self.budgets.push(fit.hard.milli() - fit.used_by_others.milli());
                    self.budgets.len() - 1
                },
            );
        }
        self.open_group(state, &plan.function.key.namespace);
        let participant = self.participant(state, plan, replica, quotas);
        self.all.push(participant);
    }

    /// Makes the last group that of the next Function. They come in the order of their namespaces.
    fn open_group(&mut self, state: &ClusterState, namespace: &Name) {
        let by_namespace = state.plans.settings.sharing == Sharing::Namespace;
        let namespace = by_namespace.then_some(namespace);
        if self.groups.last().is_some_and(|group| group.namespace.as_ref() == namespace) {
            return;
        }
        let weight = namespace.map_or(1, |name| namespace_weight::weight(&state.cluster, name));
        self.groups.push(Group { namespace: namespace.cloned(), weight });
    }

    fn quota_fits(&self, state: &ClusterState, plan: &Plan, replica: &PodInfo) -> Vec<QuotaFit> {
        let in_namespace = self.owners.iter().filter(|owner| owner.namespace == replica.namespace);
        state.quota_fits(
            plan,
            replica,
            in_namespace.flat_map(|owner| state.cluster.pods_of(owner).iter()),
        )
    }

    fn participant(
        &mut self,
        state: &ClusterState,
        plan: &Plan,
        replica: PodInfo,
        quotas: &[QuotaFit],
    ) -> Participant {
        let function = &plan.function;
        let is_released = &|pod: &Pod| self.owners.owns(pod);
        let request = FitRequest { is_released, ..state.fit_request(plan, &replica) };
        let fit = Fit::new(&state.cluster, &self.simulation, &self.cache, &request);
        let (capacity_alone, limit_alone) =
            quota::capacity(quotas, fit.lasting, fit.limiting_resource(&replica));
        let (usable_nodes, node_set) = self.node_set(fit.usable_nodes());
        let mut quota_costs = Vec::new();
        for fit in quotas {
            if let Some(budget) = self.budget_positions.get(&(fit.quota.clone(), fit.item.clone()))
            {
                quota_costs.push(QuotaCost {
                    budget: *budget,
                    amount: fit.cost.milli(),
                    only: fit.only,
                });
            }
        }
        let demand = demand(state, plan, &replica);
        Participant {
            key: function.key.clone(),
            replica,
            usable_nodes,
            node_set,
            resource_filters: fit.node_filters.into_resource_filters(),
            pod_filters: fit.pod_filters,
            quota_costs,
            group: self.groups.len() - 1,
            group_costs: Vec::new(),
            weight: plan.policy.weight,
            share_per_replica: 1,
            tie_place: 0,
            demand,
            floor: function.floor(),
            max_scale: plan.policy.max_scale.unwrap_or(u32::MAX),
            capacity_alone,
            limit_alone,
            kept: fit.kept.iter().map(|(_, replicas)| replicas).sum(),
            kept_on: fit.kept,
            bound_pods: saturating_count(state.cluster.pods_of(&plan.owner).bound.len()),
        }
    }

    /// The one copy of this set, and its position.
    fn node_set(&mut self, nodes: FixedBitSet) -> (Arc<FixedBitSet>, usize) {
        if let Some((known, position)) = self.node_sets.get_key_value(&nodes) {
            return (known.clone(), *position);
        }
        let nodes = Arc::new(nodes);
        let position = self.node_sets.len();
        self.node_sets.insert(nodes.clone(), position);
        (nodes, position)
    }

    /// By node, the number of distinct node sets that have it.
    fn contention(&self, state: &ClusterState) -> Vec<u32> {
        let mut contention = vec![0; state.cluster.node_count()];
        for node_index in self.node_sets.keys().flat_map(|nodes| nodes.ones()) {
            contention[node_index] += 1;
        }
        contention
    }

    fn weigh_replicas(&mut self, contention: &[u32]) {
        // For each resource, the room that there is to share.
        let mut totals = HashMap::<&Name, i128>::default();
        let mut tallies = HashMap::default();
        for participant in &mut self.all {
            let mut dominant = 0;
            for (resource, amount) in participant.replica.usage.amounts.iter() {
                let total = *totals.entry(resource).or_insert_with(|| {
                    let usable = (0..contention.len()).filter(|node| contention[*node] > 0);
                    usable.map(|node| self.simulation.free.get(node, resource).max(0)).sum()
                });
                let fraction =
                    amount.unsigned_abs() * WHOLE_SHARE / total.max(amount).unsigned_abs();
                dominant = dominant.max(fraction);
                if self.groups[participant.group].namespace.is_some() {
                    let new_tally = tallies.len();
                    let tally = *tallies.entry((participant.group, resource)).or_insert(new_tally);
                    participant.group_costs.push(GroupCost { tally, fraction });
                }
            }
            participant.share_per_replica = (dominant / u128::from(participant.weight)).max(1);
        }
        self.tally_count = tallies.len();
    }

    /// The size comes before the name, so that like Functions can have a fill in common.
    fn order_ties(&mut self) {
        self.tie_order = (0..self.all.len()).collect();
        self.tie_order.sort_by_key(|position| self.all[*position].share_per_replica);
        for (position, place) in self.tie_order.iter().zip(0..) {
            self.all[*position].tie_place = place;
        }
    }

    fn find_links(&self) -> Vec<Link> {
        let mut links = vec![Link::None; self.all.len()];
        for Dependency { of, on } in &self.dependencies {
            if let [only] = of[..]
                && on[..] == [only]
            {
                if links[only] == Link::None {
                    let signatures = self.all[only].pod_filters.local_signatures();
                    links[only] = signatures.map_or(Link::Other, Link::OwnOnNode);
                }
                continue;
            }
            for position in of.iter().chain(on) {
                links[*position] = Link::Other;
            }
        }
        links
    }

    /// Finds who depends on whom, and who can share a cursor.
    fn link(&mut self, state: &ClusterState, contention: &[u32]) {
        let pods: Vec<_> = self.all.iter().map(|each| (&each.replica, &each.pod_filters)).collect();
        self.dependencies = PodFilters::dependencies(&state.cluster, &pods);
        self.links = self.find_links();
        let mut is_dependent = FixedBitSet::with_capacity(self.all.len());
        is_dependent.extend(self.dependencies.iter().flat_map(|each| each.of.iter().copied()));

        let mut orders = HashMap::default();
        let mut shapes = HashMap::default();
        let mut shared_cursors = HashMap::default();
        for (position, participant) in self.all.iter_mut().enumerate() {
            let mut shape = self.shape_count;
            if let Some(signatures) = participant.resource_filters.signatures() {
                shape = *shapes.entry((participant.node_set, signatures)).or_insert(shape);
            }
            self.shape_count = self.shape_count.max(shape + 1);
            self.shape_of.push(shape);

            let new_cursor = self.node_orders.len();
            let mut cursor = new_cursor;
            if !is_dependent.contains(position) {
                participant.pod_filters = PodFilters::default();
                cursor = *shared_cursors.entry(shape).or_insert(new_cursor);
            }
            if cursor == new_cursor {
                let order = orders.entry(participant.node_set).or_insert_with(|| {
                    Arc::new(NodeOrder::new(participant.usable_nodes.ones(), contention))
                });
                self.node_orders.push(order.clone());
            }
            self.cursor_of.push(cursor);
        }
    }
}

/// `None` if the Function cannot have replicas.
fn creatable_replica(state: &ClusterState, plan: &Plan) -> Option<PodInfo> {
    let replica = state.replica(plan).ok()?;
    let lacks_quota = !object_counts::exhausted(&state.cluster, plan).is_empty();
    if lacks_quota || state.rejection(plan, replica).is_some() {
        return None;
    }
    Some(state.replica_info(plan, replica))
}

fn without_replicas(state: &ClusterState, owners: &Owners) -> Simulation {
    let with_replicas = &state.simulations.all[0];
    let mut simulation = with_replicas.clone();
    for owner in owners.iter() {
        for replica in replicas_on_nodes(&state.cluster, with_replicas, owner) {
            if !with_replicas.is_released(&replica.pod) {
                simulation.free.release(replica.node_index, replica.pod.amounts());
            }
        }
    }
    simulation
}

//! The Functions that share, and the cluster without their replicas.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::{
    demand::demand,
    node_cursor::NodeOrder,
    participant::{Group, GroupCost, Participant, QuotaCost},
};
use crate::{
    cluster::{
        Cluster, QuotaFit,
        dominant_share::{dominant_share, fraction},
        namespace_weight, within_quotas,
    },
    fission::Owners,
    model::{Amounts, HashMap, HashSet, Key, Name, PodInfo},
    plan::{Plan, Sharing},
    reclaim::ClaimHistory,
    scheduling::{
        filter::Dependency, filter_set::PodFilters, replicas_on_nodes, saturating_count,
        signature::Signature,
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
    /// Without their replicas.
    pub cluster: Cluster,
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
    /// By quota and item.
    budget_positions: HashMap<(Key, Name), usize>,
    /// Each distinct set of usable nodes, with its position.
    node_sets: HashMap<Arc<FixedBitSet>, usize>,
}

impl Participants {
    pub fn new<'a>(
        cluster: &Cluster,
        history: &ClaimHistory,
        plans: impl Iterator<Item = &'a Plan>,
    ) -> Self {
        let mut functions: Vec<_> =
            plans.filter_map(|plan| Some((plan, creatable_replica(cluster, plan)?))).collect();
        functions.sort_by(|(a, _), (b, _)| a.function.key.cmp(&b.function.key));
        let owners: Owners = functions.iter().map(|(plan, _)| plan.owner.clone()).collect();
        let mut participants = Self {
            all: Vec::with_capacity(functions.len()),
            cluster: without_replicas(cluster, &owners),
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
            budget_positions: HashMap::default(),
            node_sets: HashMap::default(),
        };

        let mut quotas_by_size = HashMap::default();
        for (plan, replica) in functions {
            let tiers = plan
                .tiers
                .as_ref()
                .map(|tiers| (&tiers.base, &tiers.surplus, plan.function.floor()));
            let quotas = quotas_by_size
                .entry((replica.namespace.clone(), replica.usage.clone(), tiers))
                .or_insert_with(|| participants.quota_fits(cluster, plan, &replica));
            let demand = demand(cluster, history, plan, &replica);
            participants.add(cluster, plan, replica, quotas, demand);
        }
        let contention = participants.contention(cluster);
        participants.weigh_replicas(&contention);
        participants.order_ties();
        participants.link(cluster, &contention);
        participants
    }

    pub fn position(&self, key: &Key) -> Option<usize> {
        self.all.binary_search_by(|participant| participant.key.cmp(key)).ok()
    }

    fn add(
        &mut self,
        cluster: &Cluster,
        plan: &Plan,
        replica: PodInfo,
        quotas: &[QuotaFit],
        demand: Option<u32>,
    ) {
        for fit in quotas {
            self.budget_positions.entry((fit.quota.clone(), fit.item.clone())).or_insert_with(
                || {
                    self.budgets.push(fit.hard.milli() - fit.used_by_others.milli());
                    self.budgets.len() - 1
                },
            );
        }
        self.open_group(cluster, &plan.function.key.namespace);
        let participant = self.participant(cluster, plan, replica, quotas, demand);
        self.all.push(participant);
    }

    /// Makes the last group that of the next Function. They come in the order of their namespaces.
    fn open_group(&mut self, cluster: &Cluster, namespace: &Name) {
        let by_namespace = cluster.plans.settings.sharing == Sharing::Namespace;
        let namespace = by_namespace.then_some(namespace);
        if self.groups.last().is_some_and(|group| group.namespace.as_ref() == namespace) {
            return;
        }
        let weight = namespace.map_or(1, |name| namespace_weight::weight(cluster, name));
        self.groups.push(Group { namespace: namespace.cloned(), weight });
    }

    fn quota_fits(&self, cluster: &Cluster, plan: &Plan, replica: &PodInfo) -> Vec<QuotaFit> {
        let in_namespace = self.owners.iter().filter(|owner| owner.namespace == replica.namespace);
        cluster.quota_fits(
            plan,
            replica,
            in_namespace.flat_map(|owner| cluster.pods_of(owner).iter()),
        )
    }

    fn participant(
        &mut self,
        cluster: &Cluster,
        plan: &Plan,
        replica: PodInfo,
        quotas: &[QuotaFit],
        demand: Option<u32>,
    ) -> Participant {
        let function = &plan.function;
        let own_max_scale = cluster.cannot_give_way(plan).map(|_| function.own_max_scale());
        let fit = self.cluster.count(&cluster.fit_request(plan, &replica));
        let (capacity_alone, limit_alone) =
            within_quotas(quotas, fit.lasting, fit.limiting_resource(&replica));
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
            max_scale: plan
                .policy
                .max_scale
                .into_iter()
                .chain(own_max_scale)
                .min()
                .unwrap_or(u32::MAX),
            capacity_alone,
            limit_alone,
            kept: fit.kept.iter().map(|(_, replicas)| replicas).sum(),
            kept_on: fit.kept,
            bound_pods: saturating_count(cluster.pods_of(&plan.owner).bound.len()),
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
    fn contention(&self, cluster: &Cluster) -> Vec<u32> {
        let mut contention = vec![0; cluster.node_count()];
        for node_index in self.node_sets.keys().flat_map(|nodes| nodes.ones()) {
            contention[node_index] += 1;
        }
        contention
    }

    fn weigh_replicas(&mut self, contention: &[u32]) {
        // For each resource, the room that there is to share.
        let mut totals = Amounts::default();
        let requested = self.all.iter().flat_map(|each| each.replica.usage.amounts.iter());
        for resource in requested.map(|(resource, _)| resource).collect::<HashSet<_>>() {
            let usable = (0..contention.len()).filter(|node| contention[*node] > 0);
            let free = usable.map(|node| self.cluster.room().free.get(node, resource).max(0));
            totals.set(resource, free.sum());
        }
        let mut tallies = HashMap::default();
        for participant in &mut self.all {
            let requests = &participant.replica.usage.amounts;
            participant.share_per_replica =
                dominant_share(requests, &totals, participant.weight).max(1);
            if self.groups[participant.group].namespace.is_none() {
                continue;
            }
            for (resource, _) in requests.iter() {
                let new_tally = tallies.len();
                let tally = *tallies.entry((participant.group, resource)).or_insert(new_tally);
                let fraction = fraction(requests, &totals, resource);
                participant.group_costs.push(GroupCost { tally, fraction });
            }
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
    fn link(&mut self, cluster: &Cluster, contention: &[u32]) {
        let pods: Vec<_> = self.all.iter().map(|each| (&each.replica, &each.pod_filters)).collect();
        self.dependencies = PodFilters::dependencies(cluster, &pods);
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
fn creatable_replica(cluster: &Cluster, plan: &Plan) -> Option<PodInfo> {
    let replica = cluster.replica(plan).ok()?;
    let lacks_quota = !cluster.exhausted_object_counts(plan).is_empty();
    if lacks_quota || cluster.rejection(plan, replica).is_some() {
        return None;
    }
    Some(cluster.replica_info(plan, replica))
}

fn without_replicas(cluster: &Cluster, owners: &Owners) -> Cluster {
    let mut trial = cluster.trial();
    for replica in owners.iter().flat_map(|owner| replicas_on_nodes(cluster, cluster.room(), owner))
    {
        trial.remove(replica);
    }
    trial
}

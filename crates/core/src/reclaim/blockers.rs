//! The replicas that keep a Pod off a node by a rule between Pods, such as anti-affinity.

use std::cell::{Cell, OnceCell};

use super::donors::Donors;
use crate::{
    model::{HashMap, Pod, PodInfo},
    scheduling::{filter::Context, filter_set::PodFilters},
};

/// For one Pod, how often a rule is asked about one replica on one node. Beyond it, nodes that
/// replicas bar are passed over.
const MAX_PROBES: usize = 100_000;
/// Beyond this many replicas that bar a Pod from whole zones, no cut is planned for that.
const MAX_DISTANT_BLOCKERS: usize = 4096;

/// It asks the rules only through their interface: with every candidate gone, one is put back.
pub struct Blockers<'a> {
    context: Context<'a>,
    donors: &'a Donors<'a>,
    pod: &'a PodInfo,
    may_take: &'a dyn Fn(usize) -> bool,
    as_is: PodFilters,
    without_candidates: OnceCell<PodFilters>,
    /// The candidates that bar some node, each with the filters that know of it alone.
    suspects: OnceCell<Option<Vec<(usize, PodFilters)>>>,
    probes: Cell<usize>,
}

impl<'a> Blockers<'a> {
    pub fn new(
        context: Context<'a>,
        donors: &'a Donors<'a>,
        pod: &'a PodInfo,
        may_take: &'a dyn Fn(usize) -> bool,
    ) -> Self {
        Self {
            as_is: PodFilters::new(&context, pod),
            context,
            donors,
            pod,
            may_take,
            without_candidates: OnceCell::new(),
            suspects: OnceCell::new(),
            probes: Cell::new(0),
        }
    }

    /// `None` if the node would still be rejected with every candidate gone.
    pub fn of_node(&self, node_index: usize) -> Option<Vec<usize>> {
        let node = self.context.node(node_index);
        if self.as_is.filter(&self.context, &node).is_ok() {
            return Some(Vec::new());
        }
        let is_excluded = |pod: &Pod| {
            (self.context.is_excluded)(pod)
                || self.donors.candidate_of(pod).is_some_and(self.may_take)
        };
        let context = Context { is_excluded: &is_excluded, ..self.context };
        let filters = self.without_candidates.get_or_init(|| PodFilters::new(&context, self.pod));
        if self.probes.get() > MAX_PROBES || filters.filter(&context, &node).is_err() {
            return None;
        }
        let with = |candidate: usize, node_index: usize| {
            let mut filters = filters.clone();
            filters.add_pod(context.cluster, &self.donors.pod(candidate).info, node_index);
            filters
        };
        let rejects = |filters: &PodFilters| {
            self.probes.set(self.probes.get() + 1);
            filters.filter(&context, &node).is_err()
        };

        let blockers: Vec<_> = if self.as_is.are_local() {
            let here = self.donors.by_node[node_index].iter().copied();
            here.filter(|each| (self.may_take)(*each) && rejects(&with(*each, node_index)))
                .collect()
        } else {
            let suspects = self.suspects.get_or_init(|| {
                let suspects = self.find_suspects(|each| rejects(&with(each, node_index)))?;
                let node_of = |each: usize| self.donors.candidates[each].replica.node_index;
                Some(suspects.into_iter().map(|each| (each, with(each, node_of(each)))).collect())
            });
            let barring = suspects.as_ref()?.iter().filter(|(_, filters)| rejects(filters));
            barring.map(|(candidate, _)| *candidate).collect()
        };
        // A rule may reject for several Pods together what it allows beside each.
        (!blockers.is_empty()).then_some(blockers)
    }

    /// Replicas of one template are alike, so one is tried for all.
    fn find_suspects(&self, would_bar: impl Fn(usize) -> bool) -> Option<Vec<usize>> {
        let mut by_template = HashMap::default();
        let mut suspects: Vec<_> = (0..self.donors.candidates.len()).collect();
        suspects.retain(|candidate| {
            let template = &self.donors.pod(*candidate).info;
            (self.may_take)(*candidate)
                && *by_template.entry(template).or_insert_with(|| would_bar(*candidate))
        });
        (suspects.len() <= MAX_DISTANT_BLOCKERS).then_some(suspects)
    }

    /// Whether the rules accept the node once exactly these victims are gone.
    pub fn accept_without(&self, node_index: usize, victims: &[usize]) -> bool {
        let node = self.context.node(node_index);
        if self.as_is.filter(&self.context, &node).is_ok() {
            return true;
        }
        let is_excluded = |pod: &Pod| {
            (self.context.is_excluded)(pod)
                || self.donors.candidate_of(pod).is_some_and(|each| victims.contains(&each))
        };
        let context = Context { is_excluded: &is_excluded, ..self.context };
        PodFilters::new(&context, self.pod).filter(&context, &node).is_ok()
    }
}

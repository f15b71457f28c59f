//! The matching Pods in each domain of one constraint.

use std::sync::Arc;

use crate::{model::Spread, scheduling::spread_domains::SpreadDomains};

#[derive(Clone)]
pub struct Skew {
    pub scope: Arc<SpreadDomains>,
    /// Whether the Pod matches the constraint's selector.
    pub counts_itself: bool,
    /// Its `maxSkew`.
    limit: u32,
    /// With fewer domains than `minDomains`, the minimum stays 0.
    has_enough_domains: bool,
    pods_by_domain: Vec<u32>,
    /// By a number of Pods, how many domains have it. This keeps `minimum` without a scan.
    domains_by_pods: Vec<usize>,
    minimum: u32,
}

impl Skew {
    pub fn new(spread: &Spread, scope: Arc<SpreadDomains>, counts_itself: bool) -> Self {
        let domain_count = scope.domains.count_ones(..);
        Self {
            counts_itself,
            limit: spread.max_skew,
            has_enough_domains: domain_count >= spread.min_domains as usize,
            pods_by_domain: vec![0; scope.topology.domain_count()],
            domains_by_pods: vec![domain_count],
            minimum: 0,
            scope,
        }
    }

    pub fn domain(&self, node_index: usize) -> Option<usize> {
        self.scope.topology.domain(node_index)
    }

    pub fn allows(&self, node_index: usize) -> bool {
        let Some(domain) = self.domain(node_index) else { return false };
        self.pods_by_domain[domain] + u32::from(self.counts_itself) <= self.minimum + self.limit
    }

    /// Counts a matching Pod. Returns whether the minimum has risen, which opens domains.
    pub fn add(&mut self, node_index: usize) -> bool {
        let Some(domain) = self.scope.counted_domain(node_index) else { return false };
        let before = self.pods_by_domain[domain] as usize;
        self.pods_by_domain[domain] += 1;
        if self.domains_by_pods.len() == before + 1 {
            self.domains_by_pods.push(0);
        }
        self.domains_by_pods[before] -= 1;
        self.domains_by_pods[before + 1] += 1;

        let rises = self.has_enough_domains && self.domains_by_pods[self.minimum as usize] == 0;
        if rises {
            self.minimum += 1;
        }
        rises
    }

    /// By domain, how many more Pods it may take once the one that fills first is full.
    pub fn allowances(&self, room_by_domain: &[u64]) -> Vec<u64> {
        let mut final_minimum = 0;
        if self.has_enough_domains {
            let when_full =
                |domain: usize| u64::from(self.pods_by_domain[domain]) + room_by_domain[domain];
            final_minimum = self.scope.domains.ones().map(when_full).min().unwrap_or(0);
        }
        let most = final_minimum + u64::from(self.limit);
        self.pods_by_domain.iter().map(|pods| most.saturating_sub(u64::from(*pods))).collect()
    }
}

//! Whether NetworkPolicies let the router reach the drain's port as well as the runtime's.

use super::obstacle::NoDrain;
use crate::{
    ledger::Catalog,
    model::{HashSet, Key, Labels, Name, NetworkPolicy, NetworkRule, Peer},
};

/// One end of the connection.
struct Endpoint<'a> {
    namespace: &'a Name,
    labels: &'a Labels,
}

pub fn check(
    catalog: &Catalog,
    fission_namespace: &Name,
    namespace: &Name,
    labels: &Labels,
) -> Result<(), NoDrain> {
    // As in Fission's chart.
    let router_labels = [("application", "fission-router"), ("svc", "router")];
    let router_labels = router_labels.map(|(key, value)| (key.into(), value.into()));
    let router =
        Endpoint { namespace: fission_namespace, labels: &Labels::from_iter(router_labels) };
    let replica = Endpoint { namespace, labels };
    if let Some(policy) = blocking_policy(catalog, &replica, &router, |policy| &policy.ingress) {
        return Err(NoDrain::IngressPolicy(policy));
    }
    match blocking_policy(catalog, &router, &replica, |policy| &policy.egress) {
        Some(policy) => Err(NoDrain::EgressPolicy(policy)),
        None => Ok(()),
    }
}

/// Policies add up. So a rule for the runtime's port alone does no harm if another admits the
/// drain's port for the `other` end, or for the same peers.
fn blocking_policy(
    catalog: &Catalog,
    selected: &Endpoint,
    other: &Endpoint,
    rules_of: fn(&NetworkPolicy) -> &Vec<NetworkRule>,
) -> Option<Key> {
    let policies = catalog.network_policies.within(selected.namespace);
    let policies: Vec<_> =
        policies.filter(|policy| policy.pod_selector.matches(selected.labels)).collect();
    let mut open_peers = HashSet::default();
    for rule in policies.iter().flat_map(|policy| rules_of(policy)).filter(|rule| rule.admits_drain)
    {
        if rule.peers.is_empty() || rule.peers.iter().any(|peer| other.is(peer, selected.namespace))
        {
            return None;
        }
        open_peers.extend(&rule.peers);
    }
    let blocks = |rule: &NetworkRule| {
        rule.peers.is_empty() || rule.peers.iter().any(|peer| !open_peers.contains(peer))
    };
    let blocking = policies.iter().find(|policy| rules_of(policy).iter().any(blocks))?;
    Some(blocking.key.clone())
}

impl Endpoint<'_> {
    /// Whether it surely is this peer. Of its namespace's labels only the name is known.
    fn is(&self, peer: &Peer, policy_namespace: &Name) -> bool {
        let name = Name::from("kubernetes.io/metadata.name");
        let is_in_namespace = match &peer.namespace_selector {
            Some(selector) => {
                selector.match_expressions.iter().all(|requirement| requirement.key == name)
                    && selector.matches(&Labels::from_iter([(name, self.namespace.clone())]))
            }
            None => self.namespace == policy_namespace,
        };
        let has_labels = peer.pod_selector.as_ref().is_none_or(|each| each.matches(self.labels));
        peer.ip_block.is_none() && is_in_namespace && has_labels
    }
}

//! What a cut below the running replicas takes to be true of the cluster.

use std::sync::Arc;

use crate::client::Query;
use autofission_core::{
    decide::Decisions,
    ledger::{Kind, NodePods, Object},
    model::{Amounts, Deployment, Key, Name, Node, Pod, Quota},
    reclaim::ClaimId,
};

/// Each is as the pass that planned the cut saw it.
pub enum Premise {
    /// It still waits for a node.
    Waiting(Arc<Pod>),
    /// It is unchanged, or still gone.
    Node(Name, Option<Arc<Node>>),
    /// The node's Pods request no less.
    Load(Name, Arc<NodePods>),
    /// It wants no fewer replicas, and is held up in the same way.
    Deployment(Arc<Deployment>),
    /// It leaves no more room.
    Quota(Arc<Quota>),
}

impl Premise {
    /// The Function itself is none, since its patch carries a `resourceVersion`.
    pub fn of_claim(decisions: &Decisions, claim: &ClaimId) -> Vec<Self> {
        let snapshot = decisions.snapshot();
        let mut premises = Vec::new();
        match claim {
            ClaimId::Pod(key) => {
                premises.extend(snapshot.unbound.get(key).cloned().map(Self::Waiting));
            }
            ClaimId::Quota(kind, key) => {
                let deployment =
                    snapshot.catalog.deployments.get(key).filter(|_| *kind == Kind::Deployment);
                premises.extend(deployment.cloned().map(Self::Deployment));
                premises.extend(snapshot.quotas.within(&key.namespace).cloned().map(Self::Quota));
            }
            ClaimId::Rollout(function) | ClaimId::FairShare(function) => {
                let plan = decisions.plans.get(function);
                let deployment = plan.and_then(|plan| plan.deployment.clone());
                premises.extend(deployment.map(Self::Deployment));
                let planned = decisions.claims().find(|planned| planned.id == *claim);
                if let Some(node) = planned.and_then(|planned| planned.node.as_ref()) {
                    premises.extend(Self::of_node(decisions, node));
                }
            }
            ClaimId::Node(name) => premises.extend(Self::of_node(decisions, name)),
            ClaimId::Policy => {}
        }
        premises
    }

    fn of_node(decisions: &Decisions, name: &Name) -> Vec<Self> {
        let snapshot = decisions.snapshot();
        let Some(position) = snapshot.position(name) else {
            return vec![Self::Node(name.clone(), None)];
        };
        let entry = &snapshot.nodes[position];
        let mut premises = vec![Self::Node(name.clone(), Some(entry.node.clone()))];
        if entry.node.ready {
            premises.push(Self::Load(name.clone(), entry.pods.clone()));
        }
        premises
    }

    /// The kind that is read, and the object that it is about.
    pub fn subject(&self) -> (Kind, Key) {
        match self {
            Self::Waiting(pod) => (Kind::Pod, pod.key.clone()),
            Self::Node(name, _) => (Kind::Node, Key::new("", name)),
            Self::Load(node, _) => (Kind::Pod, Key::new("", node)),
            Self::Deployment(deployment) => (Kind::Deployment, deployment.key.clone()),
            Self::Quota(quota) => (Kind::Quota, quota.key.clone()),
        }
    }

    pub fn query(&self) -> Query {
        if let Self::Load(node, _) = self {
            return Query::pods_on(node);
        }
        let (kind, key) = self.subject();
        Query::named(kind, &key)
    }

    /// `live` is the answer to its query. Changes that only add to the need for the cut are allowed,
    /// so that a busy cluster cannot put it off for ever.
    pub fn holds_in(&self, live: &[Object]) -> bool {
        match (self, live) {
            (Self::Waiting(seen), [Object::Pod(now)]) => {
                now.node.is_none()
                    && !now.is_finished()
                    && now.terminating == seen.terminating
                    && now.info == seen.info
            }
            (Self::Node(_, Some(seen)), [Object::Node(now)]) => now == seen,
            (Self::Node(_, None), []) => true,
            (Self::Load(_, seen), pods) => requests_no_less(pods, &seen.requested),
            (Self::Deployment(seen), [Object::Deployment(now)]) => {
                now.replicas >= seen.replicas
                    && now.terminating == seen.terminating
                    && now.exceeded_quota == seen.exceeded_quota
                    && now.rolling_out == seen.rolling_out
            }
            (Self::Quota(seen), [Object::Quota(now)]) => leaves_no_more_room(now, seen),
            _ => false,
        }
    }
}

fn requests_no_less(pods: &[Object], seen: &Amounts) -> bool {
    let mut requested = Amounts::default();
    for object in pods {
        if let Object::Pod(pod) = object
            && !pod.is_finished()
        {
            requested.add(pod.amounts());
        }
    }
    seen.iter().all(|(resource, amount)| requested.of(resource) >= amount)
}

fn leaves_no_more_room(now: &Quota, seen: &Quota) -> bool {
    now.items.len() == seen.items.len()
        && now.items.iter().zip(&seen.items).all(|(now, seen)| {
            now.name == seen.name && now.hard <= seen.hard && now.used >= seen.used
        })
}

//! What each namespace is due and what it uses, under `--sharing=namespace`.

use super::{participant::Participant, participants::Participants};
use crate::{
    cluster::{Cluster, dominant_share::WHOLE_SHARE, replicas},
    model::{HashMap, Name},
    scheduling::saturating_count,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamespaceShare {
    pub name: Name,
    pub weight: u32,
    /// What its Functions get together, when every Function asks for its demand.
    pub share: Portion,
    pub used: Portion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Portion {
    pub replicas: u32,
    /// Of the room that there is to share, in the resource of which they take the most.
    pub percent: u32,
}

/// `counts` are those of the common fill.
pub fn shares(
    cluster: &Cluster,
    participants: &Participants,
    counts: &[u32],
) -> Vec<NamespaceShare> {
    let mut due = vec![Vec::new(); participants.groups.len()];
    let mut running = due.clone();
    for (participant, count) in participants.all.iter().zip(counts) {
        due[participant.group].push((participant, *count));
        if let Some(plan) = cluster.plans.get(&participant.key) {
            running[participant.group].push((participant, replicas::running(cluster, plan)));
        }
    }
    let mut shares = Vec::new();
    for (position, group) in participants.groups.iter().enumerate() {
        let Some(name) = group.namespace.clone() else { continue };
        shares.push(NamespaceShare {
            name,
            weight: group.weight,
            share: portion(&due[position]),
            used: portion(&running[position]),
        });
    }
    shares
}

fn portion(counts: &[(&Participant, u32)]) -> Portion {
    let mut replicas = 0_u32;
    let mut fractions = HashMap::<usize, u128>::default();
    for (participant, count) in counts {
        replicas = replicas.saturating_add(*count);
        for cost in &participant.group_costs {
            *fractions.entry(cost.tally).or_default() += cost.fraction * u128::from(*count);
        }
    }
    let dominant = fractions.into_values().max().unwrap_or(0);
    Portion {
        replicas,
        percent: saturating_count((dominant * 100 + WHOLE_SHARE / 2) / WHOLE_SHARE),
    }
}

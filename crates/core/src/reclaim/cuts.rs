//! What all claims together ask of one Function.

use super::{
    claim::{ClaimId, Claims, Cut},
    history::ClaimHistory,
};
use crate::{
    cluster::{Cluster, replicas},
    plan::Plan,
    scheduling::saturating_count,
};

pub struct Cuts {
    /// Those for which replicas have begun to end, with the victims that still run.
    begun: Vec<Cut>,
    /// The level at which it stays until their claims have started.
    held_at: Option<u32>,
    /// The replicas that they leave it.
    kept: u32,
    for_claims: Vec<Cut>,
    for_nodes: Vec<Cut>,
}

/// Which of the cuts count.
type Counts = fn(&Cut) -> bool;

impl Cuts {
    /// `room` is how many replicas the Function has room for.
    pub fn new(
        cluster: &Cluster,
        history: &ClaimHistory,
        claims: &Claims,
        plan: &Plan,
        room: u32,
    ) -> Self {
        let running = replicas::running(cluster, plan);
        let mut cuts = Self {
            begun: Vec::new(),
            held_at: None,
            kept: running,
            for_claims: Vec::new(),
            for_nodes: Vec::new(),
        };
        let mut still_to_end = 0;
        for (claim, donation) in claims.donations_of(&plan.owner) {
            let victims = donation.victims.clone();
            let count = saturating_count(victims.len());
            let cut = Cut { claim: claim.id.clone(), count, victims, due: true };
            let Some(level) = donation.held_at else {
                cuts.for_claims.push(Cut { due: history.is_due(claim), ..cut });
                continue;
            };
            cuts.held_at = Some(level.min(cuts.held_at.unwrap_or(level)));
            if count > 0 && running > level {
                still_to_end += count.min(running - level);
                cuts.begun.push(cut);
            }
        }
        cuts.kept = running.saturating_sub(still_to_end).min(cuts.held_at.unwrap_or(running));

        // A node's shortage ends a replica only if that has no room elsewhere either.
        let beyond_room = cuts.left_by_claims(|_| true).saturating_sub(room);
        let lost = claims.overcommit.replicas_of(cluster, plan);
        for on_node in
            lost[..lost.len().min(beyond_room as usize)].chunk_by(|a, b| a.node == b.node)
        {
            let claim = ClaimId::Node(on_node[0].node.clone().unwrap_or_default());
            cuts.for_nodes.push(Cut {
                due: history.has_lasted(&claim),
                claim,
                count: saturating_count(on_node.len()),
                victims: on_node.iter().copied().cloned().collect(),
            });
        }
        cuts
    }

    /// The most that claims allow it, if any has a say.
    pub fn allowed_by_claims(&self, counts: Counts) -> Option<u32> {
        let has_victims = !self.begun.is_empty() || self.for_claims.iter().any(counts);
        if has_victims { Some(self.left_by_claims(counts)) } else { self.held_at }
    }

    pub fn left_by_claims(&self, counts: Counts) -> u32 {
        self.kept.saturating_sub(total(&self.for_claims, counts))
    }

    /// The running replicas that nothing gives a reason to end.
    pub fn staying(&self, counts: Counts) -> u32 {
        self.left_by_claims(counts).saturating_sub(total(&self.for_nodes, counts))
    }

    pub fn has_lost_room(&self) -> bool {
        !self.for_nodes.is_empty()
    }

    pub fn are_all_due(&self) -> bool {
        self.for_claims.iter().chain(&self.for_nodes).all(|cut| cut.due)
    }

    pub fn into_vec(self) -> Vec<Cut> {
        [self.begun, self.for_claims, self.for_nodes].concat()
    }
}

fn total(cuts: &[Cut], counts: Counts) -> u32 {
    cuts.iter().filter(|cut| counts(cut)).map(|cut| cut.count).sum()
}

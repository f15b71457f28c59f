//! One pass over the cluster.

use std::sync::Arc;

use super::decisions::Decisions;
use crate::{
    cluster::{Cluster, Refusals},
    ledger::Snapshot,
    plan::{Plans, Settings, Sharing},
    reclaim::{ClaimHistory, Overcommit, serve_pods, serve_shares},
    scheduling::ClusterIndex,
    share::Shares,
};

/// `history` says how long each claim has lasted. With the default, every cut is due. `earlier`
/// remembers refusals, and spares work for what is as it was and for shares that are recent.
pub fn decide(
    snapshot: Snapshot,
    settings: &Arc<Settings>,
    history: &ClaimHistory,
    earlier: Option<&Decisions>,
) -> Decisions {
    let plans = Plans::of(&snapshot, settings, earlier.map(|earlier| &earlier.plans));
    let index = match earlier {
        Some(earlier) => earlier.cluster.next(snapshot),
        None => ClusterIndex::new(snapshot),
    };
    let mut cluster = Cluster::new(index, plans.clone());
    let refusals = earlier.map(|earlier| &*earlier.cluster.refusals);
    cluster.refusals = Arc::new(Refusals::new(&cluster, refusals, history.now()));

    // Other Pods get the free room before any replica does. One whose cut was undone would not use it.
    cluster.place_missing_daemon_pods();
    cluster
        .place_waiting_pods(|pod| !history.has_given_up_on(pod), |pod| history.awaits_retry(pod));

    // Those that found none, or that a quota refuses, get the room of the fewest surplus replicas.
    let mut claims = serve_pods(&mut cluster, history);

    // Functions share the rest. One that is below its share takes from those above theirs.
    let mut shares = None;
    if settings.sharing != Sharing::Independent {
        let earlier = earlier.and_then(|earlier| earlier.shares.as_ref());
        let shares = shares.insert(Shares::new(&cluster, history, earlier));
        serve_shares(&cluster, history, &shares.due(&cluster), &mut claims);
    }

    // A node that is overcommitted, or short of `min-free`, sheds the fewest too.
    claims.overcommit = Overcommit::new(&cluster);

    // Nothing changes from here on. Each Function's room is counted, and its bounds are applied.
    let mut decisions = Decisions::new(cluster, history.clone(), claims, shares);
    decisions.reports = plans.all.iter().map(|plan| decisions.report(plan.clone())).collect();
    decisions
}

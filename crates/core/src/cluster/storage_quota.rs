//! How many replicas the ResourceQuotas allow the claims of their ephemeral volumes.

use std::sync::Arc;

use super::quota_fit::QuotaFit;
use crate::{
    ledger::{Catalog, Kind, Snapshot},
    model::{Pod, PodInfo, PvcSpec, Quantity, Quota, StorageItem},
    scheduling::{saturating_count, volume_claims},
};

/// One entry for each item that the replica counts toward, with the claims of `excluded` given back.
pub fn fits(snapshot: &Snapshot, replica: &PodInfo, excluded: &[&Arc<Pod>]) -> Vec<QuotaFit> {
    let catalog = &*snapshot.catalog;
    let mut fits = Vec::new();
    for quota in snapshot.quotas.within(&replica.namespace) {
        for item in &quota.storage_items {
            let cost_of = |claim: &PvcSpec| cost(catalog, quota, item, claim);
            let templates = replica.placement.volumes.ephemeral();
            let cost: i128 = templates.map(|volume| cost_of(&volume.template)).sum();
            if cost <= 0 {
                continue;
            }
            let claims = catalog.volume_claims.within(&replica.namespace);
            let used_in_ledger: i128 = claims.map(|claim| cost_of(&claim.spec)).sum();
            let excluded_use: i128 =
                excluded.iter().flat_map(|pod| claims_of(catalog, pod)).map(cost_of).sum();
            // The status lags behind the claims, and a dump may lack some of them.
            let used_by_others = (item.used.milli().max(used_in_ledger) - excluded_use).max(0);
            fits.push(QuotaFit {
                quota: quota.key.clone(),
                item: item.name.clone(),
                hard: item.hard,
                used_by_others: Quantity::from_milli(used_by_others),
                cost: Quantity::from_milli(cost),
                count: saturating_count((item.hard.milli() - used_by_others) / cost),
                only: None,
                exempt: 0,
            });
        }
    }
    fits
}

/// In thousandths.
fn cost(catalog: &Catalog, quota: &Quota, item: &StorageItem, claim: &PvcSpec) -> i128 {
    if !quota.covers_claim(claim) {
        return 0;
    }
    item.cost(claim, &volume_claims::class_name(catalog, claim))
}

/// The ephemeral claims that a Pod has. One whose claim a quota has refused has none.
fn claims_of<'a>(catalog: &'a Catalog, pod: &'a Pod) -> Vec<&'a PvcSpec> {
    let mut claims = Vec::new();
    for volume in pod.info.placement.volumes.ephemeral() {
        let name = volume.claim_of(&pod.key.name);
        if let Some(claim) = volume_claims::find(catalog, &pod.key.namespace, &name) {
            claims.push(&*claim.spec);
        } else if pod.node.is_some() && catalog.unreadable.contains(&Kind::PersistentVolumeClaim) {
            claims.push(&*volume.template);
        }
    }
    claims
}

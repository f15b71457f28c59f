//! A ledger whose quotas follow the Pods that are created and deleted, as the API server's do.

use std::sync::Arc;

use autofission_core::{
    cluster::{Cluster, Quotas, unstated_request},
    ledger::{Kind, Ledger, Object, Snapshot},
    model::{Key, Name, Pod, PodSpec, Quantity, Quota},
    plan::Plans,
    scheduling::ClusterIndex,
};

pub struct Draft {
    /// The use in its quotas is out of date until `store_use`.
    ledger: Ledger,
    quotas: Quotas,
}

impl Draft {
    pub fn new(ledger: Ledger) -> Self {
        Self { quotas: Quotas::new(&ledger.snapshot(None)), ledger }
    }

    pub fn into_ledger(mut self) -> Ledger {
        self.store_use();
        self.ledger
    }

    pub fn snapshot(&self) -> Snapshot {
        self.ledger.snapshot(None)
    }

    /// To ask about room on nodes.
    pub fn cluster(&self, plans: &Arc<Plans>) -> Cluster {
        Cluster::new(ClusterIndex::new(self.snapshot()), plans.clone())
    }

    pub fn pod(&self, key: &Key) -> Option<&Arc<Pod>> {
        self.ledger.pod(key)
    }

    pub fn apply(&mut self, object: Object) {
        match object {
            Object::Pod(pod) => self.create(Arc::unwrap_or_clone(pod)),
            Object::Quota(quota) => self.set_quota(Arc::unwrap_or_clone(quota)),
            other => {
                self.ledger.apply(other);
            }
        }
    }

    pub fn remove(&mut self, kind: Kind, key: &Key) {
        self.ledger.remove(kind, key.clone());
    }

    pub fn remove_node(&mut self, name: &str) {
        self.remove(Kind::Node, &Key::new("", name));
    }

    /// In place of any Pod of its name, and whether or not the quotas admit it.
    pub fn create(&mut self, pod: Pod) {
        self.delete(&pod.key);
        if !pod.is_finished() {
            self.quotas.charge(&pod);
            self.ledger.apply(Object::Pod(Arc::new(pod)));
        }
    }

    pub fn delete(&mut self, key: &Key) {
        if let Some(pod) = self.ledger.pod(key) {
            self.quotas.refund(pod);
            self.ledger.remove(Kind::Pod, key.clone());
        }
    }

    pub fn quotas_admit(&self, pod: &Pod) -> bool {
        self.quotas.room_for(&pod.info) > 0
    }

    pub fn unstated_for_quota(&self, pod: &Pod, spec: &PodSpec) -> Option<String> {
        let quotas = self.quotas.budgets(&pod.key.namespace).map(|budget| &*budget.quota);
        let (quota, demand) =
            unstated_request(quotas.filter(|quota| quota.covers(&pod.info.usage)), spec)?;
        Some(format!("ResourceQuota {quota} {demand}"))
    }

    /// Charges a new Deployment to the quotas that count them, or returns the one that is full.
    pub fn count_deployment(&mut self, namespace: &Name) -> Result<(), Key> {
        let one = Quantity::from_units(1);
        for stored in self.snapshot().quotas.within(namespace) {
            let mut quota = Quota::clone(stored);
            let mut counts = quota.object_counts.iter_mut();
            if let Some(item) = counts.find(|item| item.name == "count/deployments.apps") {
                if item.used + one > item.hard {
                    return Err(quota.key);
                }
                item.used = item.used + one;
                self.ledger.apply(Object::Quota(Arc::new(quota)));
            }
        }
        Ok(())
    }

    /// The use in a manifest's status is as old as its export, so the cluster's is kept.
    fn set_quota(&mut self, mut quota: Quota) {
        self.store_use();
        let stored = self.snapshot().quotas.get(&quota.key).cloned();
        let used = |name: &Name| {
            let stored = stored.as_ref()?;
            let mut items = stored.items.iter().chain(&stored.object_counts);
            let of_storage = stored.storage_items.iter().find(|item| item.name == *name);
            items
                .find(|item| item.name == *name)
                .map(|item| item.used)
                .or(of_storage.map(|item| item.used))
        };
        for item in &mut quota.items {
            item.used = used(&item.name).unwrap_or_default();
        }
        for item in &mut quota.object_counts {
            item.used = used(&item.name).unwrap_or(item.used);
        }
        for item in &mut quota.storage_items {
            item.used = used(&item.name).unwrap_or(item.used);
        }
        self.ledger.apply(Object::Quota(Arc::new(quota)));
        self.quotas = Quotas::new(&self.snapshot());
    }

    fn store_use(&mut self) {
        for stored in self.snapshot().quotas.iter() {
            let mut quota = Quota::clone(stored);
            let budgets = self.quotas.budgets(&stored.key.namespace);
            for (item, budget) in
                quota.items.iter_mut().zip(budgets.filter(|budget| budget.quota.key == stored.key))
            {
                item.used = Quantity::from_milli(budget.used());
            }
            self.ledger.apply(Object::Quota(Arc::new(quota)));
        }
    }
}

//! A ledger whose quotas follow the Pods that are created and deleted, as the API server's do.

use std::sync::Arc;

use autofission_core::{
    ledger::{Kind, Ledger, Object, Snapshot},
    model::{HashMap, Key, Name, Pod, PodSpec, Quantity, Quota},
};

pub struct Cluster {
    /// Its quotas are out of date until `into_ledger`.
    ledger: Ledger,
    /// By namespace.
    quotas: HashMap<Name, Vec<Quota>>,
}

impl Cluster {
    pub fn new(ledger: Ledger) -> Self {
        let snapshot = ledger.snapshot(None);
        let mut quotas = HashMap::<_, Vec<_>>::default();
        for quota in snapshot.quotas.iter() {
            quotas.entry(quota.key.namespace.clone()).or_default().push(unused(quota));
        }
        let mut cluster = Self { ledger, quotas };
        for pod in snapshot.pods() {
            cluster.charge(pod, 1);
        }
        for quota in cluster.quotas.values_mut().flatten() {
            if let Some(stored) = snapshot.quotas.get(&quota.key) {
                raise_use(quota, stored);
            }
        }
        cluster
    }

    pub fn into_ledger(mut self) -> Ledger {
        for quota in self.quotas.into_values().flatten() {
            self.ledger.apply(Object::Quota(Arc::new(quota)));
        }
        self.ledger
    }

    pub fn snapshot(&self) -> Snapshot {
        self.ledger.snapshot(None)
    }

    pub fn pod(&self, key: &Key) -> Option<&Arc<Pod>> {
        self.ledger.pod(key)
    }

    pub fn apply(&mut self, object: Object) {
        match object {
            Object::Pod(pod) => self.create(Arc::unwrap_or_clone(pod)),
            Object::Quota(quota) => self.set_quota(&quota),
            other => {
                self.ledger.apply(other);
            }
        }
    }

    pub fn remove_node(&mut self, name: &str) {
        self.ledger.remove(Kind::Node, Key::new("", name));
    }

    /// In place of any Pod of its name, and whether or not the quotas admit it.
    pub fn create(&mut self, pod: Pod) {
        self.delete(&pod.key);
        if !pod.is_finished() {
            self.charge(&pod, 1);
            self.ledger.apply(Object::Pod(Arc::new(pod)));
        }
    }

    pub fn delete(&mut self, key: &Key) {
        if let Some(pod) = self.ledger.pod(key).cloned() {
            self.charge(&pod, -1);
            self.ledger.remove(Kind::Pod, key.clone());
        }
    }

    pub fn quotas_admit(&self, pod: &Pod) -> bool {
        self.quotas_on(pod).flat_map(|quota| &quota.items).all(|item| {
            let cost = item.cost(&pod.info.usage);
            cost <= 0 || item.used.milli() + cost <= item.hard.milli()
        })
    }

    /// Charges a new Deployment to the quotas that count them, or returns the one that is full.
    pub fn count_deployment(&mut self, namespace: &Name) -> Result<(), Key> {
        let one = Quantity::from_units(1);
        for quota in self.quotas.get_mut(namespace).into_iter().flatten() {
            let mut counts = quota.object_counts.iter_mut();
            if let Some(item) = counts.find(|item| item.name == "count/deployments.apps") {
                if item.used + one > item.hard {
                    return Err(quota.key.clone());
                }
                item.used = item.used + one;
            }
        }
        Ok(())
    }

    /// A quota on CPU or memory turns away a Pod in which any container leaves it unstated.
    pub fn unstated_for_quota(&self, pod: &Pod, spec: &PodSpec) -> Option<String> {
        if !spec.resources.is_empty() {
            return None;
        }
        for quota in self.quotas_on(pod) {
            for item in &quota.items {
                let Some((side, resource)) = &item.measure else { continue };
                let mut containers = spec.all_containers();
                if matches!(&**resource, "cpu" | "memory")
                    && let Some(container) =
                        containers.find(|each| each.resources.side(*side).get(resource).is_none())
                {
                    return Some(format!(
                        "ResourceQuota {} demands a {resource} {}, and container {} has none",
                        quota.key,
                        side.noun(),
                        container.name
                    ));
                }
            }
        }
        None
    }

    fn quotas_on(&self, pod: &Pod) -> impl Iterator<Item = &Quota> {
        let in_namespace = self.quotas.get(&pod.key.namespace).into_iter().flatten();
        in_namespace.filter(|quota| quota.covers(&pod.info.usage))
    }

    /// The use in a manifest's status is as old as its export, so it is counted anew.
    fn set_quota(&mut self, applied: &Quota) {
        let mut quota = unused(applied);
        let namespace = &applied.key.namespace;
        for pod in self.snapshot().pods().filter(|pod| pod.key.namespace == *namespace) {
            charge_quota(&mut quota, pod, 1);
        }
        let in_namespace = self.quotas.entry(namespace.clone()).or_default();
        if let Some(position) = in_namespace.iter().position(|stored| stored.key == quota.key) {
            let stored = in_namespace.remove(position);
            raise_use(&mut quota, &stored);
            copy_use_by_other_kinds(&mut quota, &stored);
        }
        in_namespace.push(quota);
    }

    fn charge(&mut self, pod: &Pod, sign: i128) {
        for quota in self.quotas.get_mut(&pod.key.namespace).into_iter().flatten() {
            charge_quota(quota, pod, sign);
        }
    }
}

fn unused(quota: &Quota) -> Quota {
    let mut unused = quota.clone();
    for item in &mut unused.items {
        item.used = Quantity::ZERO;
    }
    unused
}

fn charge_quota(quota: &mut Quota, pod: &Pod, sign: i128) {
    if pod.terminating || !quota.covers(&pod.info.usage) {
        return;
    }
    for item in &mut quota.items {
        item.used = Quantity::from_milli(item.used.milli() + sign * item.cost(&pod.info.usage));
    }
}

/// The status also counts what the ledger lacks, such as finished Pods.
fn raise_use(quota: &mut Quota, stored: &Quota) {
    for item in &mut quota.items {
        if let Some(stored) = stored.items.iter().find(|stored| stored.name == item.name) {
            item.used = item.used.max(stored.used);
        }
    }
}

fn copy_use_by_other_kinds(quota: &mut Quota, stored: &Quota) {
    for item in &mut quota.object_counts {
        if let Some(stored) = stored.object_counts.iter().find(|each| each.name == item.name) {
            item.used = stored.used;
        }
    }
    for item in &mut quota.storage_items {
        if let Some(stored) = stored.storage_items.iter().find(|each| each.name == item.name) {
            item.used = stored.used;
        }
    }
}

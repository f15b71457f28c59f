//! What each namespace has borrowed over time: its gain from opting in.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use autofission_core::model::{Amounts, CPU, MEMORY, Name};
use parking_lot::Mutex;
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

type Labels = [(&'static str, String); 1];

#[derive(Clone, Default)]
pub struct Borrowed {
    cpu: Family<Labels, Counter<f64, AtomicU64>>,
    memory: Family<Labels, Counter<f64, AtomicU64>>,
    /// Those that have series.
    namespaces: Arc<Mutex<Vec<Name>>>,
}

impl Borrowed {
    pub(super) fn register(self, registry: &mut Registry) {
        registry.register(
            "borrowed_cpu_seconds",
            "Core-seconds that surplus replicas have requested",
            self.cpu,
        );
        registry.register(
            "borrowed_memory_byte_seconds",
            "Byte-seconds that surplus replicas have requested",
            self.memory,
        );
    }

    /// A namespace's series go with its last managed Function.
    #[expect(clippy::cast_precision_loss, reason = "Prometheus stores floats")]
    pub fn record(&self, by_namespace: &BTreeMap<Name, Amounts>, held_for: Duration) {
        let labels = |namespace: &Name| [("function_namespace", namespace.to_string())];
        let earlier =
            std::mem::replace(&mut *self.namespaces.lock(), by_namespace.keys().cloned().collect());
        for gone in earlier.iter().filter(|namespace| !by_namespace.contains_key(*namespace)) {
            self.cpu.remove(&labels(gone));
            self.memory.remove(&labels(gone));
        }
        let seconds = held_for.as_secs_f64();
        for (namespace, amounts) in by_namespace {
            self.cpu
                .get_or_create(&labels(namespace))
                .inc_by(amounts.of(&CPU) as f64 / 1000.0 * seconds);
            self.memory
                .get_or_create(&labels(namespace))
                .inc_by(amounts.of(&MEMORY) as f64 * seconds);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_adds_up_what_was_held_for_how_long() {
        let borrowed = Borrowed::default();
        let mut registry = Registry::default();
        borrowed.clone().register(&mut registry);
        let page = || {
            let mut text = String::new();
            prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
            text
        };
        let mut amounts = Amounts::default();
        amounts.set(&CPU, 1500);
        amounts.set(&MEMORY, 100);
        let team = BTreeMap::from([("team".into(), amounts)]);
        borrowed.record(&team, Duration::from_secs(2));
        borrowed.record(&team, Duration::from_secs(4));
        assert!(page().contains(r#"borrowed_cpu_seconds_total{function_namespace="team"} 9.0"#));
        assert!(
            page()
                .contains(r#"borrowed_memory_byte_seconds_total{function_namespace="team"} 600.0"#)
        );
        borrowed.record(&BTreeMap::new(), Duration::ZERO);
        assert!(!page().contains("team"));
    }
}

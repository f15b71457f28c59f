//! The metrics that are read at each scrape, so that a Function's series go when it does.

use std::{fmt, sync::Arc, time::Duration};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet},
    metrics::MetricType,
};

use autofission_core::{
    cluster::ClusterRoom,
    decide::{Report, State},
    model::{CPU, MEMORY},
    reclaim::ClaimState,
};

/// The controller's state at one scrape.
pub struct Gauges {
    pub ledger_age: Duration,
    pub ledger_stale: bool,
    pub leader: bool,
    pub reports: Arc<[Report]>,
    pub room: ClusterRoom,
    /// One for each claim.
    pub claim_states: Vec<ClaimState>,
    pub longest_claim_wait: Duration,
    pub preempted_surplus_replicas: u64,
}

pub struct GaugeCollector {
    pub read: Box<dyn Fn() -> Gauges + Send + Sync>,
}

type Reading = fn(&Report) -> Option<u32>;

/// The name, the help text, and the value if a Function has one.
const FUNCTION_GAUGES: [(&str, &str, Reading); 7] = [
    ("function_capacity", "Replicas that the cluster can hold", |report| {
        report.verdict.sizing().map(|sizing| sizing.capacity)
    }),
    ("function_ceiling", "The calculated MaxScale", |report| {
        report.verdict.sizing().map(|sizing| sizing.ceiling.replicas)
    }),
    ("function_replicas", "Bound Pods that are not terminating", |report| Some(report.replicas)),
    ("function_max_scale", "The stored MaxScale", |report| report.plan.function.max_scale),
    ("function_stored_ceiling", "MaxScale, or the HPA's maximum under --write-to=hpa", |report| {
        report.stored_ceiling
    }),
    ("function_hpa_drift", "1 if the HPA's maximum is not what was written", |report| {
        Some(report.hpa_drift().is_some().into())
    }),
    ("function_hpa_inactive", "1 if the HPA cannot calculate a number of replicas", |report| {
        Some(report.hpa_inactive.is_some().into())
    }),
];

impl Collector for GaugeCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let gauges = (self.read)();
        encode_controller(&gauges, &mut encoder)?;
        encode_functions(&gauges.reports, &mut encoder)?;
        encode_tiers(&gauges, &mut encoder)?;
        encode_claims(&gauges, &mut encoder)?;
        encode_room(&gauges.room, &mut encoder)?;
        encode_states(&gauges.reports, &mut encoder)
    }
}

impl fmt::Debug for GaugeCollector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GaugeCollector")
    }
}

fn encode_controller(gauges: &Gauges, encoder: &mut DescriptorEncoder) -> fmt::Result {
    for (name, help, value) in [
        ("ledger_age_seconds", "The longest silence of any kind", gauges.ledger_age.as_secs_f64()),
        ("ledger_stale", "1 if the ledger is unsynced or stale", f64::from(gauges.ledger_stale)),
        ("leader", "1 if this replica reconciles", f64::from(gauges.leader)),
    ] {
        encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)?;
    }
    Ok(())
}

fn encode_functions(reports: &[Report], encoder: &mut DescriptorEncoder) -> fmt::Result {
    for (name, help, read) in FUNCTION_GAUGES {
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for report in reports {
            if let Some(value) = read(report) {
                family.encode_family(&function_labels(report))?.encode_gauge(&i64::from(value))?;
            }
        }
    }
    Ok(())
}

fn encode_tiers(gauges: &Gauges, encoder: &mut DescriptorEncoder) -> fmt::Result {
    let help = "Surplus replicas that the scheduler has preempted";
    let mut counter =
        encoder.encode_descriptor("surplus_preempted", help, None, MetricType::Counter)?;
    counter.encode_counter::<NoLabelSet, _, u64>(&gauges.preempted_surplus_replicas, None)?;

    let help = "Bound Pods that are not terminating, by tier";
    let mut family =
        encoder.encode_descriptor("function_tier_replicas", help, None, MetricType::Gauge)?;
    for report in gauges.reports.iter() {
        let [namespace, name] = function_labels(report);
        for (tier, replicas) in [
            ("base", report.base_replicas),
            ("surplus", report.surplus_replicas),
            ("none", report.untiered_replicas),
        ] {
            let labels = [namespace, name, ("tier", tier)];
            family.encode_family(&labels)?.encode_gauge(&i64::from(replicas))?;
        }
    }
    Ok(())
}

fn encode_claims(gauges: &Gauges, encoder: &mut DescriptorEncoder) -> fmt::Result {
    let help = "How long the oldest claim that surplus room could serve has waited";
    let mut wait =
        encoder.encode_descriptor("claim_wait_seconds", help, None, MetricType::Gauge)?;
    wait.encode_gauge(&gauges.longest_claim_wait.as_secs_f64())?;

    let help = "Claims on the room of surplus replicas, by state";
    let mut family = encoder.encode_descriptor("claims", help, None, MetricType::Gauge)?;
    for state in ClaimState::ALL {
        let count = gauges.claim_states.iter().filter(|other| **other == state).count();
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        family.encode_family(&[("state", state.name())])?.encode_gauge(&count)?;
    }
    Ok(())
}

#[expect(clippy::cast_precision_loss, reason = "Prometheus stores floats")]
fn encode_room(room: &ClusterRoom, encoder: &mut DescriptorEncoder) -> fmt::Result {
    let help = "Cores and bytes that surplus replicas have borrowed, and that no Pod requests";
    let mut family = encoder.encode_descriptor("room", help, None, MetricType::Gauge)?;
    for (state, amounts) in [("borrowed", &room.borrowed), ("free", &room.free)] {
        let cores = amounts.of(&CPU) as f64 / 1000.0;
        let bytes = amounts.of(&MEMORY) as f64;
        for (resource, value) in [("cpu", cores), ("memory", bytes)] {
            let labels = [("resource", resource), ("state", state)];
            family.encode_family(&labels)?.encode_gauge(&value)?;
        }
    }
    Ok(())
}

fn encode_states(reports: &[Report], encoder: &mut DescriptorEncoder) -> fmt::Result {
    let help = "1 for the state that a Function is in";
    let mut family = encoder.encode_descriptor("function_state", help, None, MetricType::Gauge)?;
    for report in reports {
        let [namespace, name] = function_labels(report);
        for state in State::ALL {
            let labels = [namespace, name, ("state", state.name())];
            family.encode_family(&labels)?.encode_gauge(&i64::from(report.state() == state))?;
        }
    }
    Ok(())
}

/// Prometheus gives `namespace` to the scraped Pod's, so these carry a prefix.
fn function_labels(report: &Report) -> [(&str, &str); 2] {
    let key = &report.plan.function.key;
    [("function_namespace", &key.namespace), ("function_name", &key.name)]
}

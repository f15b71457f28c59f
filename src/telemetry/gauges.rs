//! The metrics that are read at each scrape, so that a Function's series go when it does.

use std::{fmt, sync::Arc, time::Duration};

use autofission_core::capacity::{Report, State};
use prometheus_client::{collector::Collector, encoding::DescriptorEncoder, metrics::MetricType};

/// The controller's state at one scrape.
pub struct Gauges {
    pub ledger_age: Duration,
    pub ledger_stale: bool,
    pub leader: bool,
    pub reports: Arc<[Report]>,
}

pub struct GaugeCollector {
    pub read: Box<dyn Fn() -> Gauges + Send + Sync>,
}

type Reading = fn(&Report) -> Option<u32>;

/// The name, the help text, and the value if a Function has one.
const FUNCTION_GAUGES: [(&str, &str, Reading); 5] = [
    ("function_capacity", "Replicas that the cluster can hold", |report| {
        report.verdict.sizing().map(|sizing| sizing.capacity)
    }),
    ("function_ceiling", "The calculated MaxScale", |report| {
        report.verdict.sizing().map(|sizing| sizing.ceiling)
    }),
    ("function_replicas", "Bound Pods that are not terminating", |report| Some(report.replicas)),
    ("function_max_scale", "The stored MaxScale", |report| report.plan.function.max_scale),
    ("function_hpa_drift", "1 if the HPA's maximum differs from MaxScale", |report| {
        Some(report.hpa_drift().is_some().into())
    }),
];

impl Collector for GaugeCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let gauges = (self.read)();
        encode_controller(&gauges, &mut encoder)?;
        encode_functions(&gauges.reports, &mut encoder)?;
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

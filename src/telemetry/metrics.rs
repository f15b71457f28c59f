//! Prometheus metrics.

use std::{fmt, sync::Arc, time::Duration};

use axum::{Router, http::header, routing::get};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, text},
    metrics::{
        MetricType,
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{
    client::Store,
    controller::{Leadership, Passes},
};
use autofission_core::capacity::{Report, State};

type Labels<const N: usize> = [(&'static str, &'static str); N];

#[derive(Clone)]
pub struct Metrics {
    reviews: Family<Labels<2>, Counter>,
    review_duration: Family<Labels<1>, Histogram, fn() -> Histogram>,
    writes: Family<Labels<1>, Counter>,
    pass_duration: Histogram,
    pub certificate_expiry: Gauge,
}

/// Read at each scrape, so a Function's series go when it does.
pub struct Gauges {
    pub passes: Passes,
    pub store: Arc<Store>,
    pub leadership: Leadership,
}

/// From 0.1 ms to 6.6 s.
fn durations() -> Histogram {
    Histogram::new(exponential_buckets(0.0001, 2.0, 17))
}

impl Metrics {
    pub fn new() -> Self {
        let metrics = Self {
            reviews: Family::default(),
            review_duration: Family::new_with_constructor(durations),
            writes: Family::default(),
            pass_duration: durations(),
            certificate_expiry: Gauge::default(),
        };
        // A counter that starts at 1 shows no rate.
        for outcome in ["written", "conflict", "failed"] {
            drop(metrics.writes.get_or_create(&[("outcome", outcome)]));
        }
        for route in ["mutate", "validate"] {
            for outcome in ["allowed", "patched", "refused", "malformed"] {
                drop(metrics.reviews.get_or_create(&[("route", route), ("outcome", outcome)]));
            }
        }
        metrics
    }

    pub fn record_review(&self, route: &'static str, outcome: &'static str, took: Duration) {
        self.reviews.get_or_create(&[("route", route), ("outcome", outcome)]).inc();
        self.review_duration.get_or_create(&[("route", route)]).observe(took.as_secs_f64());
    }

    pub fn record_write(&self, outcome: &'static str) {
        self.writes.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn record_pass(&self, took: Duration) {
        self.pass_duration.observe(took.as_secs_f64());
    }

    pub fn routes(self, gauges: Gauges, with_certificate: bool) -> Router {
        const FORMAT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        let mut all = Registry::with_prefix("autofission");
        all.register("reviews", "Admission reviews", self.reviews);
        all.register("review_duration_seconds", "Time to answer a review", self.review_duration);
        all.register("writes", "Patches of Functions", self.writes);
        all.register("pass_duration_seconds", "Time to make every verdict", self.pass_duration);
        if with_certificate {
            let help = "When the serving certificate expires";
            all.register("certificate_expiry_timestamp_seconds", help, self.certificate_expiry);
        }
        all.register_collector(Box::new(gauges));
        let all = Arc::new(all);
        let scrape = move || {
            let mut page = String::new();
            // Writing to a string cannot fail.
            let _ = text::encode(&mut page, &all);
            std::future::ready(([(header::CONTENT_TYPE, FORMAT)], page))
        };
        Router::new().route("/metrics", get(scrape))
    }
}

type Reading = fn(&Report) -> Option<u32>;

const OF_FUNCTIONS: [(&str, &str, Reading); 5] = [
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

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let pass = self.passes.borrow().clone();
        let flag = |value: bool| f64::from(u8::from(value));
        let stale = self.store.health().staleness.is_some();
        for (name, help, value) in [
            (
                "ledger_age_seconds",
                "The longest silence of any kind",
                self.store.age().as_secs_f64(),
            ),
            ("ledger_stale", "1 if the ledger is unsynced or stale", flag(stale)),
            ("leader", "1 if this replica reconciles", flag(self.leadership.is_held())),
        ] {
            ConstGauge::new(value).encode(encoder.encode_descriptor(
                name,
                help,
                None,
                MetricType::Gauge,
            )?)?;
        }

        for (name, help, read) in OF_FUNCTIONS {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for report in &pass.reports {
                if let Some(value) = read(report) {
                    family.encode_family(&identity(report))?.encode_gauge(&i64::from(value))?;
                }
            }
        }
        let help = "1 for the state that a Function is in";
        let mut family =
            encoder.encode_descriptor("function_state", help, None, MetricType::Gauge)?;
        for (report, state) in pass.reports.iter().flat_map(|r| State::ALL.map(|state| (r, state)))
        {
            let [namespace, name] = identity(report);
            let labels = [namespace, name, ("state", state.name())];
            family.encode_family(&labels)?.encode_gauge(&i64::from(report.state() == state))?;
        }
        Ok(())
    }
}

/// Prometheus gives `namespace` to the scraped Pod's, so these carry a prefix.
fn identity(report: &Report) -> [(&str, &str); 2] {
    let key = &report.plan.function.key;
    [("function_namespace", &key.namespace), ("function_name", &key.name)]
}

impl fmt::Debug for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gauges")
    }
}

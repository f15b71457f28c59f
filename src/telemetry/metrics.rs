//! Prometheus metrics.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Router, body::Body, http::header, routing::get};
use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::{
    borrowed::Borrowed,
    gauges::{GaugeCollector, Gauges},
    pages::Pages,
};
use autofission_core::reclaim::ClaimId;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, &'static str); N];

#[derive(Clone)]
pub struct Metrics {
    reviews: Family<Labels<2>, Counter>,
    review_duration: Family<Labels<1>, Histogram, fn() -> Histogram>,
    writes: Family<Labels<1>, Counter>,
    replicas_given_up: Family<Labels<1>, Counter>,
    cuts_undone: Counter,
    pass_duration: Histogram,
    pub borrowed: Borrowed,
    pub certificate_expiry: Gauge,
    pub certificate_start: Gauge,
}

/// From 0.1 ms to 6.6 s.
fn duration_histogram() -> Histogram {
    Histogram::new(exponential_buckets(0.0001, 2.0, 17))
}

impl Metrics {
    pub fn new() -> Self {
        let metrics = Self {
            reviews: Family::default(),
            review_duration: Family::new_with_constructor(duration_histogram),
            writes: Family::default(),
            replicas_given_up: Family::default(),
            cuts_undone: Counter::default(),
            pass_duration: duration_histogram(),
            borrowed: Borrowed::default(),
            certificate_expiry: Gauge::default(),
            certificate_start: Gauge::default(),
        };
        // A counter that starts at 1 shows no rate.
        for outcome in ["written", "conflict", "failed"] {
            metrics.writes.get_or_create(&[("outcome", outcome)]).inc_by(0);
        }
        for kind in ClaimId::KINDS {
            metrics.replicas_given_up.get_or_create(&[("claim", kind)]).inc_by(0);
        }
        for route in ["mutate", "mutate-pods", "validate"] {
            for outcome in ["allowed", "patched", "refused", "malformed"] {
                metrics.reviews.get_or_create(&[("route", route), ("outcome", outcome)]).inc_by(0);
            }
        }
        metrics
    }

    pub fn record_review(&self, route: &'static str, outcome: &'static str, duration: Duration) {
        self.reviews.get_or_create(&[("route", route), ("outcome", outcome)]).inc();
        self.review_duration.get_or_create(&[("route", route)]).observe(duration.as_secs_f64());
    }

    pub fn record_write(&self, outcome: &'static str) {
        self.writes.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn record_replicas_given_up(&self, claim: &ClaimId, replicas: u32) {
        self.replicas_given_up.get_or_create(&[("claim", claim.kind())]).inc_by(replicas.into());
    }

    pub fn record_cut_undone(&self) {
        self.cuts_undone.inc();
    }

    pub fn record_pass(&self, duration: Duration) {
        self.pass_duration.observe(duration.as_secs_f64());
    }

    /// `/metrics`. `read_gauges` is called at each scrape.
    pub fn routes(
        self,
        read_gauges: impl Fn() -> Gauges + Send + Sync + 'static,
        with_certificate: bool,
    ) -> Router {
        let mut registry = Registry::with_prefix("autofission");
        registry.register("reviews", "Admission reviews", self.reviews);
        registry.register(
            "review_duration_seconds",
            "Time to answer a review",
            self.review_duration,
        );
        registry.register("writes", "Patches of Functions", self.writes);
        registry.register(
            "replicas_given_up",
            "Running replicas that cuts have ended, by the kind of claim",
            self.replicas_given_up,
        );
        registry.register(
            "cuts_undone",
            "Cuts that did not let their claim start",
            self.cuts_undone,
        );
        registry.register(
            "pass_duration_seconds",
            "Time to make every verdict",
            self.pass_duration,
        );
        self.borrowed.register(&mut registry);
        if with_certificate {
            let help = "When the serving certificate expires";
            registry.register(
                "certificate_expiry_timestamp_seconds",
                help,
                self.certificate_expiry,
            );
            let help = "From when the serving certificate is valid";
            registry.register("certificate_start_timestamp_seconds", help, self.certificate_start);
        }
        registry.register_collector(Box::new(GaugeCollector { read: Box::new(read_gauges) }));
        let registry = Arc::new(registry);
        let pages = Arc::new(Pages::default());
        let scrape = move || {
            let page = pages.open(Instant::now(), || {
                let mut text = String::new();
                // Writing to a string cannot fail.
                let _ = text::encode(&mut text, &registry);
                text
            });
            let headers = [
                (header::CONTENT_TYPE, CONTENT_TYPE.to_owned()),
                (header::CONTENT_LENGTH, page.length().to_string()),
            ];
            let body = Body::from_stream(futures::stream::iter(page.chunks()));
            std::future::ready((headers, body))
        };
        Router::new().route("/metrics", get(scrape))
    }
}

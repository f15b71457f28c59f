//! `/healthz` and `/readyz`.

use axum::{Router, http::StatusCode, routing::get};

use crate::{
    controller::Passes,
    server::{Phase, Phases},
};

/// Serving, and synced once. Leadership, staleness and the Functions' errors play no part, because
/// a replica with any of them still answers reviews correctly.
#[derive(Clone)]
pub struct Readiness {
    pub passes: Passes,
    pub phases: Phases,
}

impl Readiness {
    pub fn routes(self) -> Router {
        let ready = move || std::future::ready(self.answer());
        Router::new().route("/healthz", get(|| async { "ok\n" })).route("/readyz", get(ready))
    }

    fn answer(&self) -> (StatusCode, &'static str) {
        if *self.phases.borrow() != Phase::Serving {
            (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
        } else if self.passes.borrow().is_synced() {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "the cluster has not been read yet\n")
        }
    }
}

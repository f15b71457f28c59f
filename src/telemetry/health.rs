//! `/healthz` and `/readyz`.

use axum::{Router, http::StatusCode, routing::get};

/// Leadership, staleness and the Functions' errors play no part, because a replica with any of them
/// still answers reviews correctly.
#[derive(Debug, Clone, Copy)]
pub enum Readiness {
    Unsynced,
    Ready,
    Stopping,
}

/// `readiness` is called at each probe.
pub fn health_routes(readiness: impl Fn() -> Readiness + Clone + Send + Sync + 'static) -> Router {
    Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(move || std::future::ready(response(readiness()))))
}

fn response(readiness: Readiness) -> (StatusCode, &'static str) {
    match readiness {
        Readiness::Unsynced => {
            (StatusCode::SERVICE_UNAVAILABLE, "the cluster has not been read yet\n")
        }
        Readiness::Ready => (StatusCode::OK, "ok\n"),
        Readiness::Stopping => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
    }
}

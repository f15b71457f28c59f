//! `POST /mutate-pods`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use autofission_core::admission::{
    pod::{Decision, LedgerView, Patience, PodReview},
    wire::{Request, Response},
};
use axum::{Router, body::Body, routing::post};

use super::review::{Outcome, Reviewer, serve};
use crate::{client::Store, controller::Passes, telemetry::Metrics};

const RETRY_PERIOD: Duration = Duration::from_millis(1);

pub struct PodWebhook {
    store: Arc<Store>,
    passes: Passes,
    metrics: Metrics,
    started: Instant,
}

impl PodWebhook {
    pub fn new(store: Arc<Store>, passes: Passes, metrics: Metrics) -> Self {
        Self { store, passes, metrics, started: Instant::now() }
    }

    pub fn routes(self) -> Router {
        let webhook = Arc::new(self);
        let handler = move |body: Body| async move {
            serve("mutate-pods", &*webhook, body, &webhook.metrics).await
        };
        Router::new().route("/mutate-pods", post(handler))
    }
}

impl Reviewer for PodWebhook {
    async fn review(&self, request: &Request<'_>) -> (Outcome, Response) {
        let mut response = Response::default();
        let pass = self.passes.borrow().clone();
        if !pass.is_synced() {
            return (Outcome::Allowed, response);
        }
        let Some(review) = PodReview::of(request) else { return (Outcome::Allowed, response) };
        let received = self.started.elapsed();
        loop {
            let decision = self.store.try_review(|ledger, admissions| {
                let mut view = LedgerView { plans: &pass.evaluator.plans, ledger, admissions };
                review.judge(&mut view, Patience { received, now: self.started.elapsed() })
            });
            if let Some(Decision::Admit(patch)) = decision {
                response.patch = patch;
                return (Outcome::of(&response), response);
            }
            tokio::time::sleep(RETRY_PERIOD).await;
        }
    }
}

//! `POST /mutate-pods`, for Fission's Pods and the Services in front of them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use autofission_core::admission::{
    pod::{LedgerView, Patience, PodAnswer, PodReview},
    service::ServiceReview,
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
    dry_run: bool,
}

impl PodWebhook {
    pub fn new(store: Arc<Store>, passes: Passes, metrics: Metrics, dry_run: bool) -> Self {
        Self { store, passes, metrics, dry_run }
    }

    pub fn routes(self) -> Router {
        let webhook = Arc::new(self);
        let handler = move |body: Body| async move {
            serve("mutate-pods", &*webhook, body, &webhook.metrics).await
        };
        Router::new().route("/mutate-pods", post(handler))
    }

    async fn decide(&self, judge: impl Fn(&mut LedgerView, Patience) -> PodAnswer) -> Response {
        let pass = self.passes.borrow().clone();
        if !pass.is_synced() {
            return Response::default();
        }
        let received = Instant::now();
        loop {
            let decision = self.store.try_review(&pass.decisions.plans, received, &judge);
            if let Some(PodAnswer::Admit(patch)) = decision {
                return Response { patch, ..Response::default() };
            }
            tokio::time::sleep(RETRY_PERIOD).await;
        }
    }
}

impl Reviewer for PodWebhook {
    async fn review(&self, request: &Request<'_>) -> (Outcome, Response) {
        let pod = PodReview::of(request);
        let response = if self.dry_run && !pod.as_ref().is_some_and(PodReview::is_probe) {
            Response::default()
        } else if let Some(review) = pod {
            self.decide(|view, patience| review.judge(view, patience)).await
        } else if let Some(review) = ServiceReview::of(request) {
            self.decide(|view, patience| review.judge(view, patience)).await
        } else {
            Response::default()
        };
        (Outcome::of(&response), response)
    }
}

//! `POST /mutate` and `POST /validate`.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Body,
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::body;
use crate::{
    client::{Api, ApiError},
    controller::Passes,
    telemetry::{LogOnce, Metrics},
};
use autofission_core::admission::{
    function::{Answer, FunctionReview, Route},
    wire::{self, Request},
};
use autofission_core::{fission::Environment, ledger::Kind, model::Key};

/// Well within the time that the API server waits for an answer.
const LIVE_READ: Duration = Duration::from_secs(1);
/// Each costs a connection to the API server. Further reviews are answered from the ledger alone.
static LIVE_READS: Semaphore = Semaphore::const_new(64);

/// The name of the Function that `doctor` creates in a dry run.
pub const PROBE: &str = "autofission-doctor";
/// `doctor` may not read the Secret, so its probe is given this warning, followed by the time.
pub const EXPIRY_WARNING: &str = "the webhook's certificate expires at ";

pub struct Webhook {
    api: Api,
    passes: Passes,
    metrics: Metrics,
    username: OnceLock<String>,
}

impl Webhook {
    pub fn new(api: Api, passes: Passes, metrics: Metrics) -> Arc<Self> {
        Arc::new(Self { api, passes, metrics, username: OnceLock::new() })
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        let handler = |route| {
            let webhook = self.clone();
            post(move |body: Body| async move { webhook.handle(route, body).await })
        };
        Router::new()
            .route("/mutate", handler(Route::Mutate))
            .route("/validate", handler(Route::Validate))
    }

    /// Learns the name under which Autofission's own writes arrive. It keeps asking after a
    /// refusal, which may pass, but calls `proceed` then too: the chart's match conditions exempt
    /// own writes as well.
    pub async fn identify(&self, proceed: impl Fn()) {
        const PATH: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let question = SelfSubjectReview::default();
        let mut trouble = LogOnce::default();
        for failures in 0.. {
            match self.api.send::<SelfSubjectReview>(Method::POST, PATH, &question).await {
                Ok(SelfSubjectReview { status, .. }) => {
                    let name = status.and_then(|status| status.user_info?.username);
                    self.username.get_or_init(|| name.unwrap_or_default());
                    return proceed();
                }
                Err(error) => {
                    let pause = error.backoff(failures);
                    let refused = matches!(error.code(), Some(403 | 404));
                    trouble
                        .warn(self.api.failure("create", "selfsubjectreviews", error).to_string());
                    if refused {
                        proceed();
                    }
                    sleep(pause).await;
                }
            }
        }
    }

    async fn handle(&self, route: Route, body: Body) -> Response {
        let started = Instant::now();
        let (outcome, response) = match body::receive(body).await {
            Ok(received) => match self.respond(route, &received.bytes).await {
                Ok((outcome, reply)) => {
                    let json = [(header::CONTENT_TYPE, "application/json")];
                    (outcome, (json, received.answer(reply)).into_response())
                }
                Err(message) => ("malformed", (StatusCode::BAD_REQUEST, message).into_response()),
            },
            Err(refusal) => ("malformed", refusal.into_response()),
        };
        let route = if route == Route::Mutate { "mutate" } else { "validate" };
        self.metrics.record_review(route, outcome, started.elapsed());
        response
    }

    /// The outcome and the reply, or why there can be none.
    async fn respond(&self, route: Route, body: &[u8]) -> Result<(&'static str, String), String> {
        let request = Request::parse(body)?;
        let own_username = self.username.get().map(String::as_str);
        let (outcome, response) = match FunctionReview::of(&request, own_username) {
            Ok(Some(review)) => self.review_function(route, &review).await,
            Ok(None) => ("allowed", wire::Response::default()),
            Err(message) => ("malformed", wire::Response::denied(message)),
        };
        Ok((outcome, response.to_json(&request.uid).to_string()))
    }

    async fn review_function(
        &self,
        route: Route,
        review: &FunctionReview,
    ) -> (&'static str, wire::Response) {
        let mut answer = self.answer(route, review).await;
        let outcome = if answer.denial.is_some() {
            "refused"
        } else if answer.changes() {
            "patched"
        } else {
            "allowed"
        };
        tracing::debug!(function = %review.new.key, ?route, outcome, "reviewed");
        if answer.denial.is_some() && *review.new.key.name == *PROBE {
            answer.warnings.extend(self.expiry_warning());
        }
        (outcome, answer.into_response(&review.new))
    }

    fn expiry_warning(&self) -> Option<String> {
        let seconds = self.metrics.certificate_expiry.get();
        if seconds <= 0 {
            return None;
        }
        let expiry = jiff::Timestamp::from_second(seconds).ok()?;
        Some(format!("{EXPIRY_WARNING}{expiry}"))
    }

    async fn answer(&self, route: Route, review: &FunctionReview) -> Answer {
        let pass = self.passes.borrow().clone();
        let plans = &pass.evaluator.plans;
        let function = &review.new;
        let known = plans.environment_of(function);
        let answer = review.judge(route, &pass.evaluator, known.clone());
        // `spec apply` writes an Environment milliseconds before its Functions.
        let doubtful = known.is_none() || answer.denial.is_some();
        if !doubtful || !plans.settings.opt_in.includes(function) || !review.is_by_user() {
            return answer;
        }
        let Ok(_permit) = LIVE_READS.try_acquire() else { return answer };
        match self.read_environment(&function.environment_key()).await {
            Ok(live) if Some(&live) != known.as_ref() => {
                review.judge(route, &pass.evaluator, Some(live))
            }
            _ => answer,
        }
    }

    async fn read_environment(&self, key: &Key) -> Result<Arc<Environment>, ApiError> {
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.len() < 254
                && !name.contains('/')
        };
        if !is_name(&key.name) || !is_name(&key.namespace) {
            return Err(ApiError::Malformed);
        }
        let read = self.api.get_object(Kind::Environment, key);
        timeout(LIVE_READ, read).await.unwrap_or(Err(ApiError::Timeout))
    }
}

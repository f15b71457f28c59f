//! `POST /mutate` and `POST /validate`.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{Router, body::Body, http::Method, routing::post};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::review::{Outcome, Reviewer, serve};
use crate::{
    client::{Api, ApiError},
    controller::Passes,
    telemetry::{LogOnce, Metrics},
};
use autofission_core::admission::{
    function::{Answer, FunctionReview, Route},
    wire::{self, PROBE, Request},
};
use autofission_core::{fission::Environment, ledger::Kind, model::Key};

/// Well within the time that the API server waits for an answer.
const LIVE_READ: Duration = Duration::from_secs(1);
/// Each costs a connection to the API server. Further reviews are answered from the ledger alone.
static LIVE_READS: Semaphore = Semaphore::const_new(64);

/// `doctor` may not read the Secret, so its probe is given this warning, followed by the time.
pub const EXPIRY_WARNING: &str = "the webhook's certificate expires at ";
pub const START_WARNING: &str = "the webhook's certificate is valid from ";

pub struct Webhook {
    api: Api,
    passes: Passes,
    metrics: Metrics,
    dry_run: bool,
    username: OnceLock<String>,
}

struct FunctionRoute {
    webhook: Arc<Webhook>,
    route: Route,
}

impl Reviewer for FunctionRoute {
    async fn review(&self, request: &Request<'_>) -> (Outcome, wire::Response) {
        let own_username = self.webhook.username.get().map(String::as_str);
        match FunctionReview::of(request, own_username) {
            Ok(Some(review)) => {
                // `doctor` tells by a refusal that the webhook answers.
                let is_probe = request.dry_run == Some(true) && *review.new.key.name == *PROBE;
                self.webhook.review_function(self.route, &review, is_probe).await
            }
            Err(_) if self.webhook.dry_run => (Outcome::Malformed, wire::Response::default()),
            Ok(None) => (Outcome::Allowed, wire::Response::default()),
            Err(message) => (Outcome::Malformed, wire::Response::denied(message)),
        }
    }
}

impl Webhook {
    pub fn new(api: Api, passes: Passes, metrics: Metrics, dry_run: bool) -> Arc<Self> {
        Arc::new(Self { api, passes, metrics, dry_run, username: OnceLock::new() })
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        let handler = |name, route| {
            let reviewer = Arc::new(FunctionRoute { webhook: self.clone(), route });
            post(move |body: Body| async move {
                serve(name, &*reviewer, body, &reviewer.webhook.metrics).await
            })
        };
        Router::new()
            .route("/mutate", handler("mutate", Route::Mutate))
            .route("/validate", handler("validate", Route::Validate))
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

    async fn review_function(
        &self,
        route: Route,
        review: &FunctionReview,
        is_probe: bool,
    ) -> (Outcome, wire::Response) {
        let mut answer = self.answer(route, review).await;
        if self.dry_run && !is_probe {
            answer = answer.only_warnings();
        }
        let mut response = answer.into_response(&review.new);
        let outcome = Outcome::of(&response);
        tracing::debug!(function = %review.new.key, ?route, outcome = outcome.name(), "reviewed");
        if response.denial.is_some() && *review.new.key.name == *PROBE {
            let metrics = &self.metrics;
            response
                .warnings
                .extend(time_warning(EXPIRY_WARNING, metrics.certificate_expiry.get()));
            response.warnings.extend(time_warning(START_WARNING, metrics.certificate_start.get()));
        }
        (outcome, response)
    }

    async fn answer(&self, route: Route, review: &FunctionReview) -> Answer {
        let pass = self.passes.borrow().clone();
        let plans = &pass.decisions.plans;
        let function = &review.new;
        let known = plans.environment_of(function);
        let judge =
            |environment| review.judge(route, &pass.decisions, environment, pass.health.watch_down);
        let answer = judge(known.clone());
        // `spec apply` writes an Environment milliseconds before its Functions.
        let doubtful = known.is_none() || answer.denial.is_some();
        if !doubtful || !plans.settings.opt_in.includes(function) || !review.is_by_user() {
            return answer;
        }
        let Ok(_permit) = LIVE_READS.try_acquire() else { return answer };
        match self.read_environment(&function.environment_key()).await {
            Ok(live) if Some(&live) != known.as_ref() => judge(Some(live)),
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

fn time_warning(lead: &str, seconds: i64) -> Option<String> {
    let time = jiff::Timestamp::from_second(seconds).ok().filter(|_| seconds > 0)?;
    Some(format!("{lead}{time}"))
}

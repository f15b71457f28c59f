//! What every admission route does around its rules.

use std::time::Instant;

use autofission_core::admission::wire::{self, Request};
use axum::{
    body::Body,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

use super::body;
use crate::telemetry::Metrics;

#[derive(Debug, Clone, Copy)]
pub enum Outcome {
    Allowed,
    Patched,
    Refused,
    Malformed,
}

impl Outcome {
    pub fn of(response: &wire::Response) -> Self {
        if response.denial.is_some() {
            Self::Refused
        } else if response.patch.is_empty() {
            Self::Allowed
        } else {
            Self::Patched
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Patched => "patched",
            Self::Refused => "refused",
            Self::Malformed => "malformed",
        }
    }
}

pub trait Reviewer {
    fn review(&self, request: &Request) -> impl Future<Output = (Outcome, wire::Response)> + Send;
}

pub async fn serve(
    route: &'static str,
    reviewer: &impl Reviewer,
    body: Body,
    metrics: &Metrics,
) -> Response {
    let started = Instant::now();
    let (outcome, response) = respond(reviewer, body).await;
    metrics.record_review(route, outcome.name(), started.elapsed());
    response
}

async fn respond(reviewer: &impl Reviewer, body: Body) -> (Outcome, Response) {
    let received = match body::receive(body).await {
        Ok(received) => received,
        Err(refusal) => return (Outcome::Malformed, refusal.into_response()),
    };
    let request = match Request::parse(&received.bytes) {
        Ok(request) => request,
        Err(message) => {
            return (Outcome::Malformed, (StatusCode::BAD_REQUEST, message).into_response());
        }
    };
    let (outcome, response) = reviewer.review(&request).await;
    let reply = response.to_json(&request.uid).to_string();
    let json = [(header::CONTENT_TYPE, "application/json")];
    (outcome, (json, received.answer(reply)).into_response())
}

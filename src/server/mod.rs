//! HTTP, TLS and the routes.

mod body;
mod certificate;
mod http;
mod pod_webhook;
mod review;
mod webhook;

pub use autofission_core::admission::wire::PROBE;
pub use certificate::{Certificate, CertificateError, Validity};
pub use http::{Phase, Phases, Server, listen};
pub use pod_webhook::PodWebhook;
pub use webhook::{EXPIRY_WARNING, START_WARNING, Webhook};

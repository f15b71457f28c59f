//! HTTP, TLS and the routes.

mod body;
mod certificate;
mod http;
mod webhook;

pub use certificate::{Certificate, CertificateError, expiry};
pub use http::{Phase, Phases, Server, listen};
pub use webhook::{EXPIRY_WARNING, PROBE, Webhook};

//! The drain: an HTTP proxy in front of a runtime, which lets a replica end without losing a request.
//!
//! Nothing here knows of Kubernetes.

mod activity;
mod headers;
pub mod hook;
mod proxy;
mod runtime;

pub use proxy::serve;

/// The longest head of a request or a response, and the most of a body that is read ahead.
const MAX_BUFFER_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 1000;

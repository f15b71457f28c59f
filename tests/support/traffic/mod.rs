//! Requests on their way from Fission's router to a runtime. All but the drain are stand-ins.

mod kube_proxy;
mod message;
mod pod_worker;
mod router;
mod runtime;

pub use kube_proxy::KubeProxy;
pub use message::Message;
pub(crate) use pod_worker::PodWorker;
pub use pod_worker::UNPULLABLE_IMAGE;
pub use router::{Callers, Outcome};
pub use runtime::{Call, Calls, OnSigterm};

//! What the drain costs a request, and what it gains a neighbour.

mod endings;
mod proxy;

pub use endings::endings;
pub use proxy::proxy;

//! Kubernetes' protobuf encoding, presented to serde as if it were the object's JSON.
//!
//! So one `Deserialize` fills each record from both encodings. Generated message types would need a
//! second way into every record, and would copy each string first.

mod deserializer;
pub mod envelope;
pub mod schema;
#[cfg(test)]
mod tests;
mod wire;

pub use deserializer::decode;
pub use wire::{Fields, Malformed, Value};

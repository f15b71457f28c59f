//! The rules for a review.
//!
//! [`wire`] is the AdmissionReview, whatever the kind of its object. Each kind that is reviewed has
//! a module beside it, which reads a [`wire::Request`] and gives a [`wire::Response`].

pub mod function;
mod patch;
pub mod pod;
pub mod service;
pub mod wire;

pub use wire::FIELD_MANAGER;

//! The rules for a review.

pub mod advice;
pub mod review;
pub mod wire;

/// The field manager of Autofission's own writes.
pub const FIELD_MANAGER: &str = "autofission";

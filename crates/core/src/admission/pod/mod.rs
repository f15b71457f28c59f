//! The review of a Fission Pod's creation, which gives it its tier and its drain. It never refuses.

mod base_admissions;
mod ending;
mod judge;
mod patch;
mod review;
#[cfg(test)]
mod tests;

pub use base_admissions::{BASE_DELETION_COST, BaseAdmissions};
pub use judge::{LedgerView, Patience, PodAnswer};
pub use review::PodReview;

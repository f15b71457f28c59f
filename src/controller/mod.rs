//! Writes ceilings: when, how, and who may.

mod confirmation;
mod cuts;
mod events;
mod function_state;
mod held_hpa;
mod hpa_corrections;
mod hpa_corrector;
mod hpa_patch;
mod in_flight;
mod keeper;
mod lease;
mod once;
mod passes;
mod patch;
mod premises;
mod priority;
mod reconciler;
mod restore;
#[cfg(test)]
mod tests;
mod weights;
mod writer;

pub use confirmation::Confirmer;
pub use hpa_corrector::HpaCorrector;
pub use keeper::Keeper;
pub use lease::{Elector, Leadership};
pub use once::once;
pub use passes::{Pass, Passes, Schedule};
pub use reconciler::Reconciler;
pub use restore::{restore_function, restore_hpa};
pub use writer::Writer;

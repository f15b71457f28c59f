//! The review of a Function: what is refused, clamped, kept and warned of.

mod answer;
mod judge;
mod max_scale;
mod review;
#[cfg(test)]
mod tests;
mod warnings;

pub use answer::Answer;
pub use judge::Route;
pub use review::FunctionReview;

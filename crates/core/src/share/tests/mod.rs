#![allow(clippy::panic, clippy::unwrap_used, reason = "test helpers")]

mod demand;
mod dynamics;
mod exact;
mod namespaces;
mod oracle;
mod properties;
mod refresh;
mod scenarios;
mod world;

/// One generator for each seed. A failure names its seed.
fn seeds(usual: u64) -> impl Iterator<Item = (u64, fastrand::Rng)> {
    let wanted = std::env::var("AUTOFISSION_TEST_SHARING_SEEDS").ok();
    let count = wanted.map_or(usual, |count| count.parse().unwrap());
    (0..count).map(|seed| (seed, fastrand::Rng::with_seed(seed)))
}

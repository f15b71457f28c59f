//! Seeded choices, which remember what they mixed in.

use std::collections::BTreeSet;

pub struct Dice {
    rng: fastrand::Rng,
    pub features: BTreeSet<&'static str>,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed), features: BTreeSet::new() }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// A chance whose hits the summary counts.
    pub fn mixes(&mut self, feature: &'static str, percent: u32) -> bool {
        let hit = self.chance(percent);
        if hit {
            self.features.insert(feature);
        }
        hit
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Both ends included.
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        self.rng.usize(low..=high)
    }
}

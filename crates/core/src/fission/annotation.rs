//! The annotations that Autofission reads and writes.

use super::refusal::excerpt;

pub const PREFIX: &str = "autoscaling.fission.io/";
pub const OPT_IN: &str = "autoscaling.fission.io/cluster-capacity";

pub const CALCULATED: &str = "autoscaling.fission.io/calculated-maxscale";
pub const READY_NODES: &str = "autoscaling.fission.io/ready-nodes";
pub const LIMITED_BY: &str = "autoscaling.fission.io/limited-by";
pub const PREVIOUS: &str = "autoscaling.fission.io/previous-maxscale";
/// The opt-in of the installation that wrote the others, as `KEY=VALUE`. The default one leaves it out.
pub const MANAGED_FOR: &str = "autoscaling.fission.io/managed-for";
pub const WRITTEN: [&str; 5] = [CALCULATED, READY_NODES, LIMITED_BY, PREVIOUS, MANAGED_FOR];

/// On an HPA whose maximum Autofission has set. Its value is the opt-in, as `KEY=VALUE`, so that one
/// installation never takes another's HPAs for its own.
pub const HELD_FOR: &str = "autoscaling.fission.io/held-for";
pub const WRITTEN_ON_HPA: [&str; 4] = [CALCULATED, READY_NODES, LIMITED_BY, HELD_FOR];

pub const MAX_SCALE: &str = "autoscaling.fission.io/max-scale";
pub const MIN_FREE_CPU: &str = "autoscaling.fission.io/min-free-cpu";
pub const MIN_FREE_MEMORY: &str = "autoscaling.fission.io/min-free-memory";
pub const GATE: &str = "autoscaling.fission.io/capacity-gate";
pub const BURST: &str = "autoscaling.fission.io/burst";
pub const WEIGHT: &str = "autoscaling.fission.io/weight";
pub const SURPLUS_GRACE: &str = "autoscaling.fission.io/surplus-grace-seconds";
pub const DRAIN: &str = "autoscaling.fission.io/drain";
pub const POLICY: [&str; 8] =
    [MAX_SCALE, MIN_FREE_CPU, MIN_FREE_MEMORY, GATE, BURST, WEIGHT, SURPLUS_GRACE, DRAIN];

pub(super) fn is_known(key: &str) -> bool {
    key == OPT_IN || POLICY.contains(&key) || WRITTEN.contains(&key)
}

/// For an unknown key under the prefix, the nearest one that a user may set.
pub fn nearest_known(key: &str) -> Option<&'static str> {
    if !key.starts_with(PREFIX) || is_known(key) {
        return None;
    }
    let typed = excerpt(&key[PREFIX.len()..]).to_lowercase();
    let similarity = |known: &str| strsim::jaro_winkler(&typed, &known[PREFIX.len()..]);
    let settable = POLICY.into_iter().chain([OPT_IN]);
    settable.max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_key_is_paired_with_the_nearest() {
        assert_eq!(nearest_known("autoscaling.fission.io/MaxScale"), Some(MAX_SCALE));
        assert_eq!(nearest_known("autoscaling.fission.io/min-free-mem"), Some(MIN_FREE_MEMORY));
        assert_eq!(nearest_known(LIMITED_BY), None);
        assert_eq!(nearest_known("example.test/maxscale"), None);
    }
}

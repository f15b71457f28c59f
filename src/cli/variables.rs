//! The environment variable behind each flag.

use clap::Arg;

const WITHOUT_VARIABLE: [&str; 7] =
    ["once", "probe", "version", "kubeconfig", "context", "in-cluster", "no-include-tainted-nodes"];

/// The variable that stands for a flag, if one does.
pub fn variable_of(flag: &Arg) -> Option<String> {
    let long = flag.get_long()?;
    if WITHOUT_VARIABLE.contains(&long) {
        return None;
    }
    Some(format!("AUTOFISSION_{}", long.to_uppercase().replace('-', "_")))
}

//! The name by which the user runs this program.

use std::{path::Path, sync::LazyLock};

static IS_PLUGIN: LazyLock<bool> = LazyLock::new(|| {
    let path = std::env::args_os().next().unwrap_or_default();
    Path::new(&path).file_stem().is_some_and(|name| name == "kubectl-autofission")
});

pub fn name() -> &'static str {
    if *IS_PLUGIN { "kubectl autofission" } else { "autofission" }
}

/// Findings are worded once, for the webhook too. So one of their commands gets its name here.
pub fn in_command(command: &str) -> String {
    match command.strip_prefix("autofission ") {
        Some(arguments) => format!("{} {arguments}", name()),
        None => command.to_owned(),
    }
}

//! The name by which the user runs this program.

use std::{borrow::Cow, path::Path, sync::LazyLock};

const SUBCOMMANDS: [&str; 6] = ["status", "explain", "check", "doctor", "certs", "completions"];

static IS_PLUGIN: LazyLock<bool> = LazyLock::new(|| {
    let path = std::env::args_os().next().unwrap_or_default();
    Path::new(&path).file_stem().is_some_and(|name| name == "kubectl-autofission")
});

pub fn name() -> &'static str {
    if *IS_PLUGIN { "kubectl autofission" } else { "autofission" }
}

/// Findings are worded once, for the webhook too. So the commands in them get their name here.
pub fn with_own_name(text: &str) -> Cow<'_, str> {
    if !*IS_PLUGIN {
        return Cow::Borrowed(text);
    }
    let mut named = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("autofission ") {
        let starts_word = !before.ends_with(|c: char| c.is_alphanumeric() || "-/=.".contains(c));
        let next_word = after.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        let is_command = SUBCOMMANDS.contains(&next_word) || after.starts_with("--once");
        named.push_str(before);
        named.push_str(if starts_word && is_command { name() } else { "autofission" });
        named.push(' ');
        rest = after;
    }
    Cow::Owned(named + rest)
}

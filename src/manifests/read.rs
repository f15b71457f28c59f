//! From paths to manifests.

use std::path::PathBuf;

use super::{manifest::Manifest, problem::Problem, text, walk, yaml};
use autofission_core::ledger::Kind;

/// Gives each object to `take`, one at a time. A problem stops only its own document.
pub fn read(paths: &[PathBuf], largest_mib: u64, take: impl FnMut(Manifest)) -> Vec<Problem> {
    read_with_shortcut(paths, largest_mib, |_| false, take)
}

/// An item of a list in JSON becomes no manifest if `shortcut` takes its text.
pub fn read_with_shortcut(
    paths: &[PathBuf],
    largest_mib: u64,
    mut shortcut: impl FnMut(&str) -> bool,
    mut take: impl FnMut(Manifest),
) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (path, found) in walk::files(paths) {
        let file = walk::display_name(&path);
        let text = match found.and_then(|()| text::read(&path, largest_mib)) {
            Ok(text) => text,
            Err(cause) => {
                problems.push(Problem::of_file(&path, cause));
                continue;
            }
        };
        if text.contains("\n==== START logs for ") {
            let cause = "it is the standard output of kubectl cluster-info dump, which has logs between the \
                         objects. Run that with --all-namespaces --output-directory DIRECTORY, and pass the directory";
            problems.push(Problem::of_file(&path, cause.to_owned()));
            continue;
        }
        let errors = yaml::parse(&text, &mut shortcut, &mut |tree, implied_kind| {
            let manifest = Manifest::new(&file, tree, implied_kind);
            match manifest.misspelt_kind() {
                Some(problem) => problems.push(problem),
                None => take(manifest),
            }
        });
        let is_unrelated = !errors.is_empty() && !paths.contains(&path) && !names_a_kind(&text);
        for (line, cause) in errors {
            let cause = cause + text::hint(&text, line);
            problems.push(Problem { file: file.clone(), line: Some(line), cause, is_unrelated });
        }
    }
    problems
}

/// For text that cannot be parsed. The start of a dump that was cut short names its first object's.
fn names_a_kind(text: &str) -> bool {
    text.split("kind").skip(1).any(|after| {
        let value = after.trim_start_matches(|c: char| c.is_whitespace() || ":'\"".contains(c));
        value.starts_with("List") || Kind::ALL.iter().any(|kind| value.starts_with(kind.name()))
    })
}

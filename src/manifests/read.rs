//! From paths to manifests.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{manifest::Manifest, problem::Problem, text, walk, yaml};

/// Gives each object to `take`, one at a time. A problem stops only its own document.
pub fn read(paths: &[PathBuf], largest_mib: u64, mut take: impl FnMut(Manifest)) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (path, found) in walk::files(paths) {
        let file = display_name(&path);
        let text = match found.and_then(|()| text::read(&path, largest_mib)) {
            Ok(text) => text,
            Err(cause) => {
                problems.push(Problem { file, line: None, cause });
                continue;
            }
        };
        let errors = yaml::parse(&text, &mut |tree, implied_kind| {
            let manifest = Manifest::new(&file, tree, implied_kind);
            match manifest.misspelt_kind() {
                Some(problem) => problems.push(problem),
                None => take(manifest),
            }
        });
        for (line, cause) in errors {
            let cause = cause + text::hint(&text, line);
            problems.push(Problem { file: file.clone(), line: Some(line), cause });
        }
    }
    problems
}

fn display_name(path: &Path) -> Arc<str> {
    if walk::is_stdin(path) { "stdin".into() } else { path.to_string_lossy().into() }
}

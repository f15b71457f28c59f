//! Reads manifests and dumps: files, directories or standard input, in YAML or JSON.

mod manifest;
mod text;
mod tree;
mod walk;
mod yaml;

use std::{fmt, path::PathBuf, sync::Arc};

pub use manifest::Manifest;

/// Something that could not be read, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub file: Arc<str>,
    pub line: Option<usize>,
    pub cause: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

/// Gives each object to `take`, one at a time. A problem stops only its own document.
pub fn read(paths: &[PathBuf], largest_mib: u64, mut take: impl FnMut(Manifest)) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (path, found) in walk::files(paths) {
        let file: Arc<str> =
            if walk::is_stdin(&path) { "stdin".into() } else { path.to_string_lossy().into() };
        let problem = |line, cause| Problem { file: file.clone(), line, cause };
        match found.and_then(|()| text::read(&path, largest_mib)) {
            Ok(text) => {
                let faults = yaml::parse(&text, &mut |tree, kind| {
                    let manifest = Manifest::new(&file, tree, kind);
                    match manifest.misspelt_kind() {
                        Some(problem) => problems.push(problem),
                        None => take(manifest),
                    }
                });
                for (line, cause) in faults {
                    problems.push(problem(Some(line), cause + text::hint(&text, line)));
                }
            }
            Err(cause) => problems.push(problem(None, cause)),
        }
    }
    problems
}

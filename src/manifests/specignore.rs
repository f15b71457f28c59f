//! The files that a `.specignore` keeps from `fission spec apply`.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::text;

pub struct SpecIgnore {
    directory: PathBuf,
    patterns: Gitignore,
}

impl SpecIgnore {
    /// `None` if the directory has none.
    pub fn read(directory: &Path) -> Option<Self> {
        let text = text::read(&directory.join(".specignore"), 1).ok()?;
        let mut builder = GitignoreBuilder::new(".");
        for line in text.lines().map(str::trim) {
            let (negation, pattern) = line.split_at(usize::from(line.starts_with('!')));
            if !pattern.is_empty() && !pattern.starts_with('#') && !is_anchored(pattern) {
                // Fission too passes over a pattern that it cannot compile.
                let _ = builder.add_line(None, &format!("{negation}**/{pattern}"));
            }
        }
        Some(Self { directory: directory.to_owned(), patterns: builder.build().ok()? })
    }

    pub fn excludes(&self, file: &Path) -> bool {
        let Ok(relative) = file.strip_prefix(&self.directory) else { return false };
        self.patterns.matched_path_or_any_parents(relative, false).is_ignore()
    }
}

/// Fission matches patterns against absolute paths. So one that it anchors, as it does `/draft.yaml`
/// and `drafts/*.yaml`, excludes nothing, and any other matches at every depth.
fn is_anchored(pattern: &str) -> bool {
    let has_wildcard_name = pattern.split_once('/').is_some_and(|(_, rest)| rest.contains("*."));
    (pattern.starts_with('/') || has_wildcard_name)
        && !pattern.trim_start_matches('/').starts_with("**/")
}

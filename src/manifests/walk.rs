//! Finds the files that paths stand for.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use walkdir::WalkDir;

use super::specignore::SpecIgnore;

pub const STDIN_NAME: &str = "stdin";

/// Each file to read, or a directory with what is wrong with it.
type Found = Vec<(PathBuf, Result<(), String>)>;

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn display_name(path: &Path) -> Arc<str> {
    if is_stdin(path) { STDIN_NAME.into() } else { path.to_string_lossy().into() }
}

/// A file that is named is read whatever its name. In a directory, only manifests are.
pub fn files(paths: &[PathBuf]) -> Found {
    let mut found = Found::new();
    // Links can lead to one file twice, and paths can overlap.
    let mut seen = BTreeSet::new();
    for path in paths {
        if !seen.insert(canonical(path)) {
            continue;
        }
        if is_stdin(path) || !path.is_dir() {
            found.push((path.clone(), Ok(())));
            continue;
        }
        walk(path, &mut seen, &mut found);
        if !found.iter().any(|(file, _)| file.starts_with(path)) {
            let cause = "the directory holds no .yaml, .yml or .json file".to_owned();
            found.push((path.clone(), Err(cause)));
        }
    }
    found
}

fn walk(directory: &Path, seen: &mut BTreeSet<PathBuf>, found: &mut Found) {
    let entries = WalkDir::new(directory)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| {
            entry.depth() == 0 || (is_wanted(entry.path()) && seen.insert(canonical(entry.path())))
        });
    let mut ignores = Vec::new();
    for entry in entries {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {
                ignores.extend(SpecIgnore::read(entry.path()));
            }
            Ok(entry) if ignores.iter().any(|ignore| ignore.excludes(entry.path())) => {}
            Ok(entry) => found.push((entry.into_path(), Ok(()))),
            Err(error) => {
                // A circle of links has no I/O error, and nothing new to read.
                let Some(cause) = error.io_error() else { continue };
                let path = error.path().unwrap_or(directory);
                if path.is_dir() {
                    found.push((path.to_owned(), Err(format!("cannot list it: {cause}"))));
                } else if is_wanted(path) {
                    found.push((path.to_owned(), Err(format!("cannot read it: {cause}"))));
                }
            }
        }
    }
}

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn is_wanted(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let manifest = ["yaml", "yml", "json"].iter().any(|known| extension == *known);
    // Opening a pipe would block. A broken link is kept, so that it is reported.
    let regular = path.is_file() || !path.exists();
    !name.starts_with('.') && name != "node_modules" && (path.is_dir() || (manifest && regular))
}

//! Finds the files that paths stand for.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

type Found = Vec<(PathBuf, Result<(), String>)>;

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A file that is named is read whatever its name. In a directory, only manifests are.
pub fn files(paths: &[PathBuf]) -> Found {
    let (mut found, mut seen) = (Found::new(), BTreeSet::new());
    for path in paths {
        let before = seen.len();
        visit(path, &mut seen, &mut found);
        let fresh = seen.len() > before;
        if fresh && path.is_dir() && !found.iter().any(|(file, _)| file.starts_with(path)) {
            found.push((
                path.clone(),
                Err("the directory holds no .yaml, .yml or .json file".to_owned()),
            ));
        }
    }
    found
}

fn visit(path: &Path, seen: &mut BTreeSet<PathBuf>, found: &mut Found) {
    // Links can lead in a circle, and paths can overlap.
    if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
        return;
    }
    if is_stdin(path) || !path.is_dir() {
        return found.push((path.to_owned(), Ok(())));
    }
    let entries = fs::read_dir(path).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = match entries {
        Ok(entries) => entries,
        Err(error) => {
            return found.push((path.to_owned(), Err(format!("cannot list it: {error}"))));
        }
    };
    entries.sort();
    for entry in entries.iter().filter(|entry| is_wanted(entry)) {
        visit(entry, seen, found);
    }
}

fn is_wanted(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let manifest = ["yaml", "yml", "json"].iter().any(|known| extension == *known);
    // Opening a pipe would block. A broken link is kept, so that it is reported.
    let regular = path.is_file() || !path.exists();
    !name.starts_with('.') && name != "node_modules" && (path.is_dir() || (manifest && regular))
}

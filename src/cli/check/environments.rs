//! The Environments of the files. Several directories often have one of the same name.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::manifests::Manifest;
use autofission_core::{
    fission::{Environment, Function},
    model::Key,
};

#[derive(Default)]
pub struct Environments {
    pub all: Vec<(Manifest, Arc<Environment>)>,
    /// The last in each file and below each directory. One whose manifest names no namespace is there
    /// a second time without it, since it goes wherever it is applied.
    by_place: HashMap<(Key, PathBuf), Arc<Environment>>,
}

impl Environments {
    pub fn add(&mut self, manifest: Manifest, environment: Arc<Environment>) {
        let anywhere =
            manifest.metadata("namespace").is_none().then(|| Key::new("", &environment.key.name));
        for key in anywhere.iter().chain([&environment.key]) {
            for place in places(&manifest) {
                self.by_place.insert((key.clone(), place.to_owned()), environment.clone());
            }
        }
        self.all.push((manifest, environment));
    }

    pub fn nearest(&self, function: &Function, manifest: &Manifest) -> Option<Arc<Environment>> {
        let find = |key: Key| {
            places(manifest).find_map(|place| self.by_place.get(&(key.clone(), place.to_owned())))
        };
        let key = function.environment_key();
        let anywhere = Key::new("", &key.name);
        find(key).or_else(|| find(anywhere)).cloned()
    }
}

/// Its file, and each directory above that. The last is the same for all files.
fn places(manifest: &Manifest) -> impl Iterator<Item = &Path> {
    Path::new(&*manifest.file).ancestors().chain([Path::new("")])
}

//! Which files `fission spec apply` would apply together.

use std::path::{Path, PathBuf};

use crate::manifests::Manifest;
use autofission_core::model::HashSet;

/// As `fission spec init` names it.
const CONFIG_FILE: &str = "fission-deployment-config.yaml";

/// The directories that hold a `DeploymentConfig`. Standard input counts as one directory.
#[derive(Default)]
pub struct SpecDirectories(HashSet<PathBuf>);

impl SpecDirectories {
    pub fn observe(&mut self, manifest: &Manifest) {
        if manifest.kind_name == "DeploymentConfig" {
            self.0.insert(directory_of(manifest));
        }
    }

    /// The nearest, also where the user has named only some of its files.
    pub fn containing(&self, manifest: &Manifest) -> Option<PathBuf> {
        let directory = directory_of(manifest);
        let is_spec_directory = |directory: &&Path| {
            self.0.contains(*directory)
                || (directory.is_absolute() && directory.join(CONFIG_FILE).is_file())
        };
        directory.ancestors().find(is_spec_directory).map(Path::to_owned)
    }
}

pub fn directory_of(manifest: &Manifest) -> PathBuf {
    if manifest.is_from_stdin() {
        return PathBuf::from("-");
    }
    let file = std::path::absolute(&*manifest.file).unwrap_or_default();
    let directory = file.parent().unwrap_or(&file);
    directory.canonicalize().unwrap_or_else(|_| directory.to_owned())
}

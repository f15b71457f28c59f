//! What the user is told about a manifest.

use crate::{
    cli::printer,
    manifests::{Manifest, Problem},
};

pub fn warn(manifest: &Manifest, path: &str, message: &str) {
    printer::warn(manifest.problem(path, message));
}

/// `field` is one that every whole object of its kind has.
pub fn partial_patch(manifest: &Manifest, field: &str) -> Problem {
    let cause = format!(
        "it has no {field}, so it is a partial patch and not a whole manifest. Give the patched \
         object, as from kubectl kustomize or kubectl patch --dry-run=client -o yaml"
    );
    manifest.problem(field, &cause)
}

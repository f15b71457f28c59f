//! A value that is given in place as `FIELD-data`, or in the file that `FIELD` names.

use std::{
    fs,
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::error::KubeconfigError;

/// Empty if there is neither.
pub fn read(field: &'static str, data: &str, file: &Path) -> Result<Vec<u8>, KubeconfigError> {
    if !data.is_empty() {
        let unwrapped: String = data.split_whitespace().collect();
        return BASE64_STANDARD.decode(unwrapped).map_err(|_| KubeconfigError::Base64(field));
    }
    if !is_set(file) {
        return Ok(Vec::new());
    }
    fs::read(file).map_err(|error| KubeconfigError::Read(file.to_owned(), error))
}

pub fn is_set(path: &Path) -> bool {
    !path.as_os_str().is_empty()
}

pub fn resolve(path: &mut PathBuf, directory: &Path) {
    if is_set(path) {
        *path = directory.join(&path);
    }
}

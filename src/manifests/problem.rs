//! Something that could not be read, and where.

use std::{fmt, path::Path, sync::Arc};

use super::walk::display_name;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub file: Arc<str>,
    pub line: Option<usize>,
    pub cause: String,
    /// The file was only found in a directory, and names no kind that is read.
    pub is_unrelated: bool,
}

impl Problem {
    pub fn of_file(path: &Path, cause: String) -> Self {
        Self { file: display_name(path), line: None, cause, is_unrelated: false }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

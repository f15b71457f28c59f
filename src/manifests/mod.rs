//! Reads manifests and dumps: files, directories or standard input, in YAML or JSON.

mod manifest;
mod problem;
mod read;
mod specignore;
mod text;
mod tree;
mod walk;
mod yaml;

pub use manifest::Manifest;
pub use problem::Problem;
pub use read::{read, read_with_shortcut};
pub use walk::is_stdin;

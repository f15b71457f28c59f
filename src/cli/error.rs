//! Why a subcommand failed.

use std::{io, process::ExitCode};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something that the user passed is wrong.
    #[error("{0}")]
    Usage(String),
    /// One message for each problem of the files that the user passed.
    #[error("{}", .0.join("; "))]
    Files(Vec<String>),
    #[error("{0}")]
    Failed(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Error {
    /// Each is printed on a line of its own.
    pub fn messages(&self) -> Vec<String> {
        match self {
            Self::Files(messages) => messages.clone(),
            other => vec![other.to_string()],
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::Usage(_) | Self::Files(_) => ExitCode::from(2),
            Self::Failed(_) | Self::Output(_) => ExitCode::FAILURE,
        }
    }
}

/// The end of a message about an unknown name: a guess at the one that was meant, if any is near.
pub fn did_you_mean<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> String {
    let most_edits = usize::max(2, typed.len() / 3);
    match known.map(|name| (strsim::osa_distance(typed, name), name)).min() {
        Some((edits, name)) if edits <= most_edits => format!(". Did you mean {name}?"),
        _ => String::new(),
    }
}

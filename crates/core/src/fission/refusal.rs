//! Why an opted-in Function cannot be managed, and what mends it.

use crate::model::{DecodeError, Name};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the executor is {0}, but only newdeploy scales up to MaxScale: use --executortype \
         newdeploy (spec.InvokeStrategy.ExecutionStrategy.ExecutorType)"
    )]
    Executor(String),
    #[error(
        "the main container has no positive {resource} request: set {} \
         (spec.resources.requests.{resource}) on the Function or its Environment",
        if resource == "cpu" { "--mincpu" } else { "--minmemory" }
    )]
    NoRequest { resource: Name },
    #[error(
        "the main container has no positive {resource} request, because {field} sets it to zero: \
         that beats {}, so raise or remove it there",
        if resource == "cpu" { "--mincpu" } else { "--minmemory" }
    )]
    ZeroRequest { resource: Name, field: &'static str },
    #[error("{key} is '{value}' but must be {wanted}")]
    Policy { key: &'static str, value: String, wanted: String },
    #[error("{} cannot be read: correct that field", .0.path)]
    Broken(DecodeError),
}

impl Refusal {
    /// The field at fault. An update is no worse if it has no fault in a further field.
    pub fn field(&self) -> String {
        match self {
            Self::Executor(_) => "spec.InvokeStrategy.ExecutionStrategy.ExecutorType".to_owned(),
            Self::NoRequest { resource } | Self::ZeroRequest { resource, .. } => {
                format!("spec.resources.requests.{resource}")
            }
            Self::Policy { key, .. } => format!("metadata.annotations.{key}"),
            Self::Broken(error) => error.path.clone(),
        }
    }

    /// The message for the Function's author, who may see its contents quoted.
    pub fn for_author(&self) -> String {
        match self {
            Self::Broken(error) => format!("{} cannot be read: {}", error.path, error.cause),
            other => other.to_string(),
        }
    }
}

pub fn describe(refusals: &[Refusal]) -> String {
    refusals.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

pub fn describe_for_author(refusals: &[Refusal]) -> String {
    refusals.iter().map(Refusal::for_author).collect::<Vec<_>>().join("; ")
}

/// A user's text, short and plain enough to repeat in a one-line message.
pub fn excerpt(text: &str) -> String {
    const LENGTH: usize = 64;
    let plain = |c: char| if c.is_control() { ' ' } else { c };
    let cut = text.chars().nth(LENGTH).map(|_| '…');
    text.chars().take(LENGTH).map(plain).chain(cut).collect()
}

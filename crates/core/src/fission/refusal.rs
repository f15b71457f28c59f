//! Why an opted-in Function cannot be managed, and what mends it.

use crate::model::{DecodeError, Name, is_unprintable};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the executor is {0}, but Autofission manages only newdeploy: use --executortype newdeploy \
         (spec.InvokeStrategy.ExecutionStrategy.ExecutorType)"
    )]
    Executor(String),
    /// It cannot become `newdeploy`, which needs an Environment and a Package.
    #[error(
        "the executor is container, whose Pods Autofission cannot size, as it manages only \
         newdeploy: remove {opt_in_key}, and choose MaxScale yourself"
    )]
    ContainerExecutor { opt_in_key: Name },
    #[error(
        "the main container has no positive {resource} request: set {} \
         (spec.resources.requests.{resource}) on the Function or its Environment",
        request_flag(resource)
    )]
    NoRequest { resource: Name },
    #[error(
        "the main container has no positive {resource} request, because {field} sets it to zero: \
         that beats {}, so raise or remove it there",
        request_flag(resource)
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
            Self::Executor(_) | Self::ContainerExecutor { .. } => {
                "spec.InvokeStrategy.ExecutionStrategy.ExecutorType".to_owned()
            }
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

/// The flag of the `fission` CLI that sets this request.
fn request_flag(resource: &Name) -> &'static str {
    if *resource == "cpu" { "--mincpu" } else { "--minmemory" }
}

pub fn describe(refusals: &[Refusal]) -> String {
    refusals.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

/// A user's text, short and plain enough to repeat in a one-line message.
pub fn excerpt(text: &str) -> String {
    const LENGTH: usize = 64;
    let mut characters = text.chars();
    let mut start: String = characters.by_ref().take(LENGTH).collect();
    if characters.next().is_some() {
        start.push('…');
    }
    start.replace(is_unprintable, " ")
}

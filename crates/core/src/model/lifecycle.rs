//! A container's `preStop` hook, and whether the container has failed.

use serde::Deserialize;

use super::{limits::shortened, name::Name, pod_spec::Opaque};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lifecycle {
    pub pre_stop: PreStop,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Handler")]
pub enum PreStop {
    #[default]
    None,
    /// As Fission adds it: a sleep action, or in older releases a `sleep` command.
    Sleep,
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Handler {
    exec: Option<Exec>,
    http_get: Option<Opaque>,
    tcp_socket: Option<Opaque>,
    sleep: Option<Opaque>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Exec {
    pub command: Vec<String>,
}

impl Exec {
    /// The program and the seconds, if all that it does is sleep.
    pub fn as_sleep(&self) -> Option<(&str, i64)> {
        let [program, seconds] = self.command.as_slice() else { return None };
        if program.rsplit('/').next() != Some("sleep") {
            return None;
        }
        Some((program, seconds.parse().ok()?))
    }
}

impl From<Handler> for PreStop {
    fn from(handler: Handler) -> Self {
        match handler {
            Handler { exec: Some(exec), .. } if exec.as_sleep().is_some() => Self::Sleep,
            Handler { exec: None, http_get: None, tcp_socket: None, sleep } => {
                sleep.map_or(Self::None, |_| Self::Sleep)
            }
            _ => Self::Other,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ContainerState {
    waiting: Option<Cause>,
    terminated: Option<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    message: String,
}

impl ContainerState {
    /// Why the kubelet cannot keep the container running. After a first exit it starts it again at once.
    pub fn failure(&self, restart_count: i32) -> Option<Name> {
        let repeated_exit = self.terminated.as_ref().filter(|_| restart_count > 0);
        let Cause { reason, message } = self.waiting.as_ref().or(repeated_exit)?;
        let is_harmless = matches!(
            reason.as_str(),
            "" | "ContainerCreating"
                | "PodInitializing"
                | "Completed"
                | "Unknown"
                | "ContainerStatusUnknown"
        );
        if is_harmless {
            return None;
        }
        let text = if message.is_empty() { reason } else { &format!("{reason}: {message}") };
        Some(Name::from(&*shortened(text, 400)))
    }
}

//! What every finding has, and the forms in which it is shown.

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub severity: Severity,
    /// The path of the Function's field that is at fault, or of the nearest one.
    pub field: String,
    /// One line that can follow a colon, with no full stop at its end.
    pub message: String,
    pub remedy: Remedy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// The Function works, though not as its owner may think.
    Warning,
    /// Its limit or its code does not reach its Pods.
    Failure,
    /// Admission refuses it, and it is not managed.
    Refusal,
}

/// Shell commands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remedy {
    /// To be run in order. There are none where the message says all.
    Steps(Vec<String>),
    /// Any one of them is enough.
    Alternatives(Vec<String>),
}

/// Who will read a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Someone who may read the Function, so its contents may be quoted.
    Author,
    /// Whoever reads logs, Events or a pasted report.
    Anyone,
}

impl Remedy {
    pub fn commands(&self) -> &[String] {
        match self {
            Self::Steps(commands) | Self::Alternatives(commands) => commands,
        }
    }
}

impl Finding {
    pub(super) fn new(severity: Severity, field: &str, message: impl Into<String>) -> Self {
        Self {
            severity,
            field: field.to_owned(),
            message: message.into(),
            remedy: Remedy::Steps(Vec::new()),
        }
    }

    pub(super) fn with_steps(self, commands: impl Into<Vec<String>>) -> Self {
        Self { remedy: Remedy::Steps(commands.into()), ..self }
    }

    pub(super) fn with_alternatives(self, commands: impl Into<Vec<String>>) -> Self {
        Self { remedy: Remedy::Alternatives(commands.into()), ..self }
    }

    /// The message and its commands, on one line.
    pub fn message_with_commands(&self) -> String {
        let commands = match &self.remedy {
            Remedy::Steps(commands) => commands.join(" && "),
            Remedy::Alternatives(commands) => commands.join(", or "),
        };
        if commands.is_empty() {
            return self.message.clone();
        }
        format!("{}. Run {commands}", self.message)
    }

    /// For a surface that has no room for commands.
    pub fn message_with_referral(&self) -> String {
        format!("{}. autofission doctor has the remedy", self.message)
    }
}

//! The log, on standard error.

use std::io::{self, Write};

use autofission_core::model::printable;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

/// The target of a message that ends the process. No level hides it.
pub const FATAL: &str = "fatal";

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "UPPER")]
pub enum LogLevel {
    Debug,
    Info,
    Warning,
    Error,
    Critical,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn start_log(level: LogLevel, format: LogFormat) {
    let level = match level {
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Critical => LevelFilter::OFF,
    };
    // Libraries stay silent: their messages can quote objects, and repeat on every retry.
    let filter =
        Targets::new().with_target("autofission", level).with_target(FATAL, LevelFilter::ERROR);
    let lines = fmt::layer()
        .with_writer(|| EventWriter(io::stderr()))
        .with_target(false)
        .log_internal_errors(false);
    let registry = tracing_subscriber::registry().with(filter);
    // A program that embeds this one may have a subscriber already, and keeps it.
    let _ = match format {
        LogFormat::Text => registry.with(lines).try_init(),
        LogFormat::Json => registry.with(lines.json().flatten_event(true)).try_init(),
    };
}

/// Is given one whole event at each write, and keeps it to one printable line. JSON keeps its value.
struct EventWriter<W>(W);

impl<W: Write> Write for EventWriter<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = printable(text.strip_suffix('\n').unwrap_or(&text));
        self.0.write_all(format!("{line}\n").as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A condition that is logged when it begins or changes, and not while it lasts.
#[derive(Debug, Default)]
pub struct LogOnce(Option<String>);

impl LogOnce {
    /// Returns whether the condition has begun or changed, and so should be logged.
    pub fn set(&mut self, message: &str) -> bool {
        let changed = self.0.as_deref() != Some(message);
        if changed {
            self.0 = Some(message.to_owned());
        }
        changed
    }

    pub fn warn(&mut self, message: impl AsRef<str>) {
        if self.set(message.as_ref()) {
            tracing::warn!("{}", message.as_ref());
        }
    }

    /// Ends the condition. Returns whether there was one.
    pub fn clear(&mut self) -> bool {
        self.0.take().is_some()
    }
}

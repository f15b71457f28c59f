//! Flags and subcommands.

mod certs;
mod check;
mod controller;
mod doctor;
mod explain;
mod flags;
mod input;
mod installed;
mod output;
mod parse;
mod status;
mod summary;
mod values;
mod what_if;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{CommandFactory, Subcommand};

use self::{input::Shared, parse::Cli};
use crate::telemetry::{LogFormat, LogLevel, start_log};

#[derive(Subcommand)]
enum Command {
    Status(status::Status),
    Explain(explain::Explain),
    Check(check::Check),
    Doctor(doctor::Doctor),
    Certs(certs::Certs),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(autofission completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, thiserror::Error)]
enum Error {
    /// Something that the user passed is wrong.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

pub fn run() -> ExitCode {
    let cli = match Cli::from_process() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { 2 } else { 0 }.into();
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::Failed(format!("cannot start: {error}")));
    let result = runtime.and_then(|runtime| {
        let result = runtime.block_on(dispatch(cli));
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| match error {
        Error::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        error => {
            let _ = writeln!(io::stderr(), "error: {error}");
            if matches!(error, Error::Usage(_)) { 2 } else { 1 }.into()
        }
    })
}

async fn dispatch(cli: Cli) -> Result<ExitCode, Error> {
    let mut out = anstream::stdout();
    if cli.version {
        writeln!(out, "{}", env!("CARGO_PKG_VERSION"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let Some(command) = cli.command else {
        return Ok(cli.controller.run(&cli.cluster, cli.capacity).await);
    };
    start_log(LogLevel::Warning, LogFormat::Text);
    let shared = Shared { cluster: cli.cluster, capacity: cli.capacity };
    match command {
        Command::Status(status) => status.run(shared, &mut out).await?,
        Command::Explain(explain) => explain.run(shared, &mut out).await?,
        Command::Check(check) => return check.run(shared.capacity, &mut out),
        Command::Doctor(doctor) => return doctor.run(shared, &mut out).await,
        Command::Certs(certs) => certs.run(&mut out)?,
        Command::Completions { shell } => {
            // The generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "autofission", &mut script);
            out.write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The end of a message about an unknown name: a guess at the one that was meant, if any is near.
fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> String {
    let guess = known.map(|name| (strsim::osa_distance(typed, name), name)).min();
    let near = guess.filter(|(distance, _)| *distance <= 2.max(typed.len() / 3));
    near.map(|(_, name)| format!(". Did you mean {name}?")).unwrap_or_default()
}

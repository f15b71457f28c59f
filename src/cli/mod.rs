//! Flags and subcommands.

mod certs;
mod check;
mod claims;
mod container;
mod container_flags;
mod controller;
mod discovery;
mod doctor;
mod drain;
mod dump;
mod error;
mod explain;
mod flags;
mod hold;
mod input;
mod installed;
mod line;
mod output;
mod parse;
mod printer;
mod program;
mod release;
mod restore;
mod selector;
mod status;
mod summary;
mod values;
mod variables;
mod what_if;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::CommandFactory;

use self::{
    error::Error,
    input::SharedFlags,
    parse::{Cli, Command},
    printer::Printer,
};
use crate::telemetry::{LogFormat, LogLevel, start_log};

pub fn run() -> ExitCode {
    let cli = match Cli::from_process() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { 2 } else { 0 }.into();
        }
    };
    match run_to_completion(cli) {
        Ok(code) => code,
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            for message in error.messages() {
                let _ = writeln!(Printer::stderr(), "error: {message}");
            }
            error.exit_code()
        }
    }
}

fn run_to_completion(cli: Cli) -> Result<ExitCode, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Error::Failed(format!("cannot start: {error}")))?;
    let result = runtime.block_on(dispatch(cli));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

async fn dispatch(cli: Cli) -> Result<ExitCode, Error> {
    let mut out = Printer::stdout();
    if cli.version {
        writeln!(out, "{}", env!("CARGO_PKG_VERSION"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let Some(command) = cli.command else {
        return Ok(Box::pin(cli.controller.run(&cli.cluster, cli.capacity)).await);
    };
    let level = if let Command::Drain(_) = command { LogLevel::Info } else { LogLevel::Warning };
    start_log(level, LogFormat::Text);
    let shared = SharedFlags { cluster: cli.cluster, capacity: cli.capacity, installation: None };
    match command {
        Command::Status(status) => status.run(shared, &mut out).await?,
        Command::Explain(explain) => explain.run(shared, &mut out).await?,
        Command::Check(check) => return check.run(shared.capacity, &mut out),
        Command::Doctor(doctor) => return doctor.run(shared, &mut out).await,
        Command::Restore(restore) => {
            return restore.run(shared, cli.controller.dry_run, &mut out).await;
        }
        Command::Certs(certs) => certs.run(&mut io::stdout())?,
        Command::Drain(drain) => drain.run().await?,
        Command::AwaitDrain(hook) => hook.run()?,
        Command::Interrupt(interrupt) => interrupt.run()?,
        Command::Completions { shell } => {
            // The generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "autofission", &mut script);
            io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

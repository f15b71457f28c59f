//! `autofission drain`, and the two commands of the runtime's `preStop` hook.

use std::{
    io,
    net::SocketAddr,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
};

use clap::Args;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::{error::Error, values};
use crate::{
    drain::{self, hook},
    server::listen,
};

const EXAMPLES: &str = "\
The webhook adds it to each replica. SIGTERM starts the drain, and it exits 0 when that is over.

Example:
  autofission drain --listen 127.0.0.1:8890 --runtime 127.0.0.1:8888";

/// Run the proxy that lets a replica finish its requests
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Drain {
    /// Where callers connect
    #[arg(long, value_name = "ADDRESS", value_parser = values::address)]
    listen: SocketAddr,
    /// Where the runtime listens
    #[arg(long, value_name = "ADDRESS", value_parser = values::address)]
    runtime: SocketAddr,
    /// First copy this program there, for the runtime's hook
    #[arg(long, value_name = "FILE")]
    copy_to: Option<PathBuf>,
}

/// Wait until a drain is over
#[derive(Args)]
pub struct AwaitDrain {
    #[arg(value_parser = values::address)]
    address: SocketAddr,
    /// Then send this process SIGINT, if it survives SIGTERM
    #[arg(long, value_name = "PID", value_parser = pid)]
    interrupt: Option<Pid>,
}

/// Send a process SIGINT in a moment
#[derive(Args)]
pub struct Interrupt {
    #[arg(value_parser = pid)]
    pid: Pid,
}

fn pid(text: &str) -> Result<Pid, &'static str> {
    let number = text.parse().ok().filter(|number| *number > 0);
    number.and_then(Pid::from_raw).ok_or("expected a process id, such as 1")
}

fn failed(action: impl std::fmt::Display) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Failed(format!("cannot {action}: {error}"))
}

impl Drain {
    pub async fn run(self) -> Result<(), Error> {
        let Self { listen: address, runtime, copy_to } = self;
        let listens_at_runtime = address.ip().is_unspecified() && runtime.ip().is_loopback();
        if address.port() == runtime.port() && (address == runtime || listens_at_runtime) {
            let cause = "--listen and --runtime are one address, so it would call itself";
            return Err(Error::Usage(format!("{cause}. Give --listen another port")));
        }
        let mut terminate = signal(SignalKind::terminate()).map_err(failed("handle SIGTERM"))?;
        // A request takes two descriptors. Go and Node raise the limit for themselves, too.
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });

        let listener = listen(address)
            .and_then(tokio::net::TcpListener::from_std)
            .map_err(failed(format!("listen on {address} (--listen)")))?;
        if let Some(path) = copy_to {
            let action = format!("copy this program to {} (--copy-to)", path.display());
            hook::copy_program(&path).map_err(failed(action))?;
        }
        tracing::info!("listening on {}, for the runtime on {runtime}", listener.local_addr()?);
        let stop = async {
            terminate.recv().await;
        };
        drain::serve(listener, runtime, stop).await;
        Ok(())
    }
}

impl AwaitDrain {
    pub fn run(self) -> Result<(), Error> {
        hook::wait_for_drain(self.address);
        let Some(pid) = self.interrupt else { return Ok(()) };
        // SIGTERM comes only once this hook has ended and its output is closed.
        let spawned = std::env::current_exe().and_then(|program| {
            let mut command = Command::new(program);
            command.args(["interrupt", &pid.as_raw_nonzero().to_string()]).process_group(0);
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        });
        spawned.map(drop).map_err(failed("start this program again"))
    }
}

impl Interrupt {
    pub fn run(self) -> Result<(), Error> {
        hook::interrupt_later(self.pid).map_err(failed("send SIGINT"))
    }
}

//! What runs in the runtime's container, which may have neither a shell nor a writable file.

use std::{
    env, fs, io,
    net::{SocketAddr, TcpStream},
    path::Path,
    thread::sleep,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

/// For a runtime to obey SIGTERM.
const INTERRUPT_AFTER: Duration = Duration::from_secs(2);

/// Puts this program where the runtime's container can run it. It is never seen half written.
pub fn copy_program(to: &Path) -> io::Result<()> {
    let partial = to.with_extension("partial");
    fs::copy(env::current_exe()?, &partial)?;
    fs::rename(partial, to)
}

/// Returns once nothing listens there. The drain keeps an idle connection until it is over.
pub fn wait_for_drain(address: SocketAddr) {
    while let Ok(mut connection) = TcpStream::connect(address) {
        let _ = io::copy(&mut connection, &mut io::sink());
        // Whatever else may listen there must not make this spin.
        sleep(Duration::from_millis(10));
    }
}

/// Fission's Python runtime survives SIGTERM, and would hold its room for the whole grace. One that
/// obeys takes its container, and so this process, with it.
pub fn interrupt_later(runtime: Pid) -> io::Result<()> {
    sleep(INTERRUPT_AFTER);
    Ok(kill_process(runtime, Signal::INT)?)
}

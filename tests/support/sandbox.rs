//! Where files, ports and child processes go, so that none outlives this process.

use std::{
    env,
    fs::File,
    net::TcpStream,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU16, AtomicU32, Ordering},
    },
};

/// Waits for its input to close, which happens however this process ends, SIGKILL included.
/// The second removal takes what a dying process wrote during the first.
const JANITOR: &str =
    r#"read -r _; kill -s KILL -- "-$1"; shift; rm -rf -- "$@"; sleep 1; rm -rf -- "$@""#;

struct Sandbox {
    disk: PathBuf,
    memory: PathBuf,
    /// Leads the process group of every child.
    anchor: Child,
    _janitor: Child,
}

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    let name = format!("autofission-test-{}-{:08x}", std::process::id(), fastrand::u32(..));
    let disk = std::env::temp_dir().join(&name);
    let memory = shared_memory().map_or_else(|| disk.clone(), |root| root.join(&name));
    let anchor = shell("read -r _").spawn().expect("sh starts");
    let janitor = shell(JANITOR)
        .arg(anchor.id().to_string())
        .args([&disk, &memory])
        .spawn()
        .expect("sh starts");
    Sandbox { disk, memory, anchor, _janitor: janitor }
});

/// A shell in a process group of its own, out of reach of the terminal's Ctrl-C.
fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script, "sh"]).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Containers often have only 64 MiB there, less than one etcd log segment.
fn shared_memory() -> Option<&'static Path> {
    let path = Path::new("/dev/shm");
    let space = rustix::fs::statvfs(path).ok()?;
    (space.f_bavail.saturating_mul(space.f_frsize) >= 4 << 30).then_some(path)
}

fn fresh_directory(root: &Path, label: &str) -> PathBuf {
    use std::os::unix::fs::DirBuilderExt;
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let path = root.join(format!("{label}-{}", NEXT.fetch_add(1, Ordering::Relaxed)));
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&path)
        .unwrap_or_else(|error| panic!("cannot create {}: {error}", path.display()));
    path
}

/// A new empty directory, removed when this process ends.
pub fn scratch(label: &str) -> PathBuf {
    fresh_directory(&SANDBOX.disk, label)
}

/// Like [`scratch`], but in memory where there is room, which makes fsync free.
pub(super) fn memory_scratch(label: &str) -> PathBuf {
    fresh_directory(&SANDBOX.memory, label)
}

/// The process group that is killed when this process ends.
pub(super) fn process_group() -> i32 {
    SANDBOX.anchor.id().cast_signed()
}

/// A loopback port that nothing listens on, and that no other test gets, in this process or another.
///
/// It lies below the ephemeral range, so an outgoing connection cannot take it meanwhile.
pub fn free_port() -> u16 {
    const BLOCK: u16 = 2500;
    static OWN_BLOCK: LazyLock<(u16, File)> = LazyLock::new(|| {
        let lock = |first| {
            let file =
                File::create(env::temp_dir().join(format!("autofission-ports-{first}"))).ok()?;
            file.try_lock().is_ok().then_some((first, file))
        };
        (12_000..32_000).step_by(BLOCK.into()).find_map(lock).expect("at most 8 test runs at once")
    });
    static NEXT: AtomicU16 = AtomicU16::new(0);
    // To bind it as a trial would leave it open in any process that another thread starts just then.
    (0..BLOCK)
        .map(|_| OWN_BLOCK.0 + NEXT.fetch_add(1, Ordering::Relaxed) % BLOCK)
        .find(|port| TcpStream::connect(("127.0.0.1", *port)).is_err())
        .expect("a free port")
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// A path under `tests/fixtures`.
pub fn fixture(path: &str) -> PathBuf {
    repository("tests/fixtures").join(path)
}

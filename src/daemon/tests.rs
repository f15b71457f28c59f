use std::{path::Path, process::Command, sync::Arc, time::Duration};

use super::{Config, run};
use crate::{
    client::Connection,
    telemetry::{LogFormat, LogLevel, start_log},
};

const DIRECTORY: &str = "DOOMED_DAEMON_DIRECTORY";

/// No input is known to kill a task, so this test starts itself again as a daemon that has one more.
#[test]
fn the_death_of_any_task_ends_the_process() {
    if let Some(directory) = std::env::var_os(DIRECTORY) {
        return run_with_a_doomed_task(Path::new(&directory));
    }
    let directory = tempfile::tempdir().unwrap();
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", "daemon::tests::the_death_of_any_task_ends_the_process"]);
    let output = again.env(DIRECTORY, directory.path()).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{log}");
    assert!(log.contains("stopping, because a task panicked") && log.contains("doomed"), "{log}");
}

fn run_with_a_doomed_task(directory: &Path) {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = directory.join("kubeconfig");
    let text = serde_json::json!({
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", silent.local_addr().unwrap())}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "current-context": "a",
    });
    std::fs::write(&kubeconfig, text.to_string()).unwrap();
    let long = Duration::from_secs(30);
    let config = Config {
        write_to_is_auto: false,
        connection: Connection {
            kubeconfig: Some(kubeconfig),
            caller: crate::client::Caller::Controller,
            context: None,
            in_cluster: false,
            timeout: long,
            retries: 0,
        },
        settings: Arc::default(),
        interval: long,
        max_age: long,
        yield_after: long,
        settle: long,
        once: false,
        dry_run: false,
        state_directory: directory.to_owned(),
        webhook: None,
        metrics_address: None,
        lease: None,
    };
    start_log(LogLevel::Critical, LogFormat::Text);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.spawn(async { panic!("doomed") });
    let ended = runtime.block_on(async { tokio::time::timeout(long, run(&config)).await });
    eprintln!("it outlived its task: {ended:?}");
}

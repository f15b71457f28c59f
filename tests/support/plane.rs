//! etcd, kube-apiserver and, on request, kube-scheduler and kube-controller-manager.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::json;

use super::client::Client;
use super::crds::Crds;
use super::http::Http;
use super::objects::object;
use super::pki::Authority;
use super::process::{Process, run};
use super::sandbox::{free_port, memory_scratch, scratch};
use super::tools::{GO_GC, tool};
use super::wait::eventually;

/// Where the guest of the node test finds the API server.
pub const GUEST_API_ADDRESS: &str = "10.0.2.100";

/// A cluster without kubelets. It has the namespace `fission`; dropping it stops it.
pub struct ControlPlane {
    /// A client for the administrator.
    pub api: Client,
    /// The administrator's.
    pub kubeconfig: PathBuf,
    /// The API server's, on 127.0.0.1.
    pub port: u16,
    /// Signs the API server's certificate.
    pub authority: Authority,
    /// The token of the user `autofission`, who may do anything.
    pub autofission_token: String,
    directory: PathBuf,
    api_server_arguments: Vec<String>,
    components: Mutex<Vec<Process>>,
    api_server: Mutex<Option<Process>>,
    etcd: Process,
    etcd_data: PathBuf,
    etcd_port: u16,
}

impl ControlPlane {
    /// A new one with Fission's CRDs. Tests use [`ControlPlane::lease`], which is much cheaper.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With flags for the API server, which replace their namesakes.
    pub fn start_with(flags: &[&str]) -> Self {
        let directory = scratch("plane");
        let etcd_data = memory_scratch("etcd");
        let etcd_port = free_port();
        let etcd = start_etcd(&etcd_data, etcd_port);

        let authority = Authority::generate();
        // The last is the Service `kubernetes`, for the guest's Pods.
        authority
            .issue(&["127.0.0.1", "localhost", GUEST_API_ADDRESS, "10.96.0.1"])
            .write(&directory);
        fs::write(directory.join("ca.crt"), authority.pem()).unwrap();
        let signer = rcgen::KeyPair::generate().unwrap();
        fs::write(directory.join("accounts.key"), signer.serialize_pem()).unwrap();
        fs::write(directory.join("accounts.pub"), signer.public_key_pem()).unwrap();
        let admin_token = token();
        let autofission_token = token();
        let tokens = format!(
            "{admin_token},admin,1,system:masters\n{autofission_token},autofission,2,system:masters\n"
        );
        fs::write(directory.join("tokens.csv"), tokens).unwrap();

        let port = free_port();
        let mut api_server_arguments = api_server_arguments(port, &Http::plain(etcd_port).url);
        let name = |flag: &str| flag.split('=').next().map(str::to_owned);
        api_server_arguments.retain(|own| flags.iter().all(|flag| name(flag) != name(own)));
        api_server_arguments.extend(flags.iter().map(ToString::to_string));
        let http = Http::tls(&format!("https://127.0.0.1:{port}"), &authority.pem());
        let mut plane = Self {
            api: Client { http: http.with_token(&admin_token) },
            kubeconfig: PathBuf::new(),
            port,
            authority,
            autofission_token,
            directory,
            api_server_arguments,
            components: Mutex::default(),
            api_server: Mutex::default(),
            etcd,
            etcd_data,
            etcd_port,
        };
        plane.kubeconfig = plane.kubeconfig_for(port, &admin_token);
        plane.start_api_server();
        Crds::Fission.install(&plane.api);
        plane.api.create(&object("Namespace", "fission"));
        eventually("the default namespace and Service", || {
            plane.api.exists(&object("Service", "kubernetes"))
        });
        plane
    }

    /// Writes a kubeconfig. The port is [`ControlPlane::port`], or that of a TCP proxy before it.
    pub fn kubeconfig_for(&self, port: u16, token: &str) -> PathBuf {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": {
                "server": format!("https://127.0.0.1:{port}"),
                "certificate-authority-data": self.authority.bundle(),
            }}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        });
        let path = scratch("user").join("kubeconfig");
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// Starts the API server, on the same port and data as before, unless it is running.
    pub fn start_api_server(&self) {
        let mut slot = self.api_server.lock();
        if slot.as_mut().is_some_and(Process::is_running) {
            return;
        }
        let mut command = tool("kube-apiserver");
        command.current_dir(&self.directory).args(&self.api_server_arguments);
        let mut process = Process::spawn(&mut command);
        process.wait_until("the API server", || self.api.http.answers("/readyz"));
        *slot = Some(process);
    }

    /// Of etcd and the API server.
    pub fn process_ids(&self) -> Vec<u32> {
        self.api_server.lock().iter().chain([&self.etcd]).map(Process::id).collect()
    }

    /// SIGKILL.
    pub fn kill_api_server(&self) {
        *self.api_server.lock() = None;
    }

    /// A copy of etcd's data as it is now.
    pub fn snapshot_etcd(&mut self) -> PathBuf {
        let snapshot = scratch("snapshot");
        self.etcd.signal(Signal::STOP);
        run(Command::new("cp").arg("-a").arg(self.etcd_data.join("member")).arg(&snapshot))
            .succeeds();
        self.etcd.signal(Signal::CONT);
        snapshot
    }

    /// Starts etcd again from a snapshot, and leaves the API server running.
    pub fn restore_etcd(&mut self, snapshot: &Path) {
        self.etcd.kill();
        self.etcd = start_etcd(snapshot, self.etcd_port);
        eventually("the API server", || self.api.http.answers("/readyz"));
    }

    /// Starts the real scheduler, which runs until the lease or the control plane ends.
    pub fn start_scheduler(&self) {
        let config = scheduler_config(&self.kubeconfig);
        let path = scratch("scheduler").join("config.json");
        fs::write(&path, config.to_string()).unwrap();
        self.start_component(tool("kube-scheduler").arg("--config").arg(path));
    }

    /// Starts the real controller manager with only these controllers, such as `deployment`,
    /// `replicaset`, `horizontalpodautoscaling` and `resourcequota`.
    pub fn start_controllers(&self, controllers: &[&str]) {
        let mut command = tool("kube-controller-manager");
        command.arg("--kubeconfig").arg(&self.kubeconfig);
        command.arg(format!("--controllers={}", controllers.join(",")));
        command.args(["--leader-elect=false", "--kube-api-qps=5000", "--kube-api-burst=5000"]);
        self.start_component(command.arg("--horizontal-pod-autoscaler-sync-period=1s"));
    }

    /// The scheduler and these controllers, with the periods, pauses and rate limits that they ship with.
    pub fn start_at_their_defaults(&self, controllers: &[&str]) {
        let controllers = format!("--controllers={}", controllers.join(","));
        for (program, flag) in
            [("kube-scheduler", "--profiling=false"), ("kube-controller-manager", &controllers)]
        {
            let mut command = tool(program);
            command.arg("--kubeconfig").arg(&self.kubeconfig).args(["--leader-elect=false", flag]);
            self.start_component(&mut command);
        }
    }

    /// Does not wait: what a component is asked to do shows when it is up.
    fn start_component(&self, command: &mut Command) {
        self.components.lock().push(Process::spawn(command.arg("--secure-port=0")));
    }

    /// Stops the scheduler and the controller manager.
    pub fn stop_components(&self) {
        self.components.lock().clear();
    }

    /// A loopback address that the API server would give a Service, and that none has yet.
    pub fn service_address(&self) -> String {
        static NEXT: std::sync::atomic::AtomicU8 = std::sync::atomic::AtomicU8::new(0);
        let host = 2 + NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 250;
        format!("{}.{host}", service_network(self.port))
    }

    /// kubectl, as the administrator.
    pub fn kubectl(&self) -> Command {
        self.administer("kubectl")
    }

    /// helm, as the administrator.
    pub fn helm(&self) -> Command {
        self.administer("helm")
    }

    fn administer(&self, program: &str) -> Command {
        let mut command = tool(program);
        // No cache of discovery may survive a change of CRDs, and none of the user's settings apply.
        command.env_clear().env("HOME", scratch("home")).env("KUBECONFIG", &self.kubeconfig);
        command.env(GO_GC.0, GO_GC.1);
        command
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        self.etcd.kill();
        let _ = fs::remove_dir_all(&self.etcd_data);
    }
}

fn token() -> String {
    let random = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new()).unwrap();
    super::download::sha256(&random.expose())
}

fn start_etcd(data: &Path, port: u16) -> Process {
    let client = Http::plain(port);
    let peer = format!("http://127.0.0.1:{}", free_port());
    let mut command = tool("etcd");
    // Older releases refuse to run on Arm without this.
    command.env("ETCD_UNSUPPORTED_ARCH", "arm64").arg("--data-dir").arg(data);
    command.args(["--listen-client-urls", &client.url, "--advertise-client-urls", &client.url]);
    command.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
    command.arg(format!("--initial-cluster=default={peer}"));
    let help = run(tool("etcd").env("ETCD_UNSUPPORTED_ARCH", "arm64").arg("--help"));
    if (help.stdout + &help.stderr).contains("--unsafe-no-fsync") {
        command.arg("--unsafe-no-fsync");
    }
    let mut process = Process::spawn(&mut command);
    process.wait_until("etcd", || client.answers("/health"));
    process
}

fn api_server_arguments(port: u16, etcd_url: &str) -> Vec<String> {
    let fixed = [
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=tls.crt",
        "--tls-private-key-file=tls.key",
        "--client-ca-file=ca.crt",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=accounts.pub",
        "--service-account-signing-key-file=accounts.key",
        // Both wait for controllers that do not run here.
        "--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
        "--profiling=false",
    ];
    let mut arguments = fixed.map(String::from).to_vec();
    arguments.push(format!("--secure-port={port}"));
    arguments.push(format!("--etcd-servers={etcd_url}"));
    arguments.push(format!("--service-cluster-ip-range={}.0/24", service_network(port)));
    arguments
}

/// Services get loopback addresses, so a local process can stand behind one.
fn service_network(port: u16) -> String {
    format!("127.77.{}", port % 256)
}

/// Unthrottled, and quick to retry a Pod.
pub fn scheduler_config(kubeconfig: &Path) -> serde_json::Value {
    json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": kubeconfig, "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": false},
        "podInitialBackoffSeconds": 1,
        "podMaxBackoffSeconds": 1,
    })
}

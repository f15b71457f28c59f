//! A control plane on loopback, and one real node in a QEMU guest that can reach nothing else.

use std::fs;
use std::io::{self, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use crate::{images, wait};
use test_support::traffic::Message;
use test_support::{
    ControlPlane, GUEST_API_ADDRESS, Object, PATIENCE, Process, free_port, object, repository, run,
    scratch,
};

const API_PORT: u16 = 6443;

pub struct Machine {
    _qemu: Process,
    pub plane: ControlPlane,
    pub tunnel: Tunnel,
}

/// The one port of the guest that the host reaches.
#[derive(Clone, Copy)]
pub struct Tunnel(u16);

impl Machine {
    pub fn start() -> Self {
        let tools = repository("target/node");
        images::build(Command::new(repository("tests/node/install")).arg(&tools));
        let files = scratch("guest").join("root");
        run(Command::new("cp").arg("-R").arg(repository("tests/node/guest/root")).arg(&files))
            .succeeds();
        for directory in ["images", "usr/bin"] {
            fs::create_dir_all(files.join(directory)).unwrap();
        }
        images::write_autofission(&files.join("images"));
        let program = images::write_stand_ins(&files.join("images"));
        fs::copy(program, files.join("usr/bin/guest")).unwrap();

        let tunnel = Tunnel(free_port());
        let plane = start_plane(tunnel);
        let kubeconfig = fs::read_to_string(&plane.kubeconfig).unwrap();
        let on_host = format!("127.0.0.1:{}", plane.port);
        let kubeconfig = kubeconfig.replace(&on_host, &format!("{GUEST_API_ADDRESS}:{API_PORT}"));
        fs::write(files.join("etc/kubernetes/kubeconfig"), kubeconfig).unwrap();

        let mut qemu = Process::spawn(&mut qemu(&tools, &files, plane.port, tunnel));
        wait("the node", || {
            assert!(qemu.is_running(), "the guest has stopped");
            plane.api.list("Node").first().is_some_and(is_ready)
        });
        Self { _qemu: qemu, plane, tunnel }
    }
}

/// Of a Node or a Pod.
pub fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

fn start_plane(tunnel: Tunnel) -> ControlPlane {
    let directory = scratch("egress");
    tunnel.serve_at(&directory.join("socket"));
    let egress = json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": {
            "proxyProtocol": "HTTPConnect",
            "transport": {"uds": {"udsName": directory.join("socket")}},
        }}],
    });
    fs::write(directory.join("config.json"), egress.to_string()).unwrap();
    let plane = ControlPlane::start_with(&[
        &format!("--egress-selector-config-file={}/config.json", directory.display()),
        "--service-cluster-ip-range=10.96.0.0/24",
        "--disable-admission-plugins=TaintNodesByCondition",
        "--kubelet-preferred-address-types=InternalIP",
    ]);
    plane.start_scheduler();
    plane.start_controllers(&[
        "deployment",
        "replicaset",
        "job",
        "horizontalpodautoscaling",
        "endpointslice",
        "serviceaccount",
        "root-ca-cert-publisher",
    ]);
    plane.api.create(&object("EndpointSlice", "kubernetes").with(json!({
        "metadata": {"labels": {"kubernetes.io/service-name": "kubernetes"}},
        "addressType": "IPv4",
        "endpoints": [{"addresses": [GUEST_API_ADDRESS]}],
        "ports": [{"name": "https", "port": API_PORT}],
    })));
    plane
}

fn qemu(tools: &Path, files: &Path, api_port: u16, Tunnel(tunnel): Tunnel) -> Command {
    let busybox = tools.join("root/bin/busybox");
    let initramfs = files.with_file_name("initramfs");
    let pack = r#"for root; do (cd "$root" && find . | "$0" cpio -o -H newc -R 0:0) || exit; done"#;
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(pack).arg(&busybox).arg(tools.join("root")).arg(files);
    assert!(shell.stdout(fs::File::create(&initramfs).unwrap()).output().unwrap().status.success());

    // QEMU is only unpacked, so it is told where its parts are.
    let usr = tools.join("qemu/usr");
    let libraries = usr.join("lib/x86_64-linux-gnu");
    let mut qemu = Command::new(libraries.join("ld-linux-x86-64.so.2"));
    qemu.arg("--library-path").arg(&libraries).arg(usr.join("bin/qemu-system-x86_64"));
    qemu.env("QEMU_MODULE_DIR", libraries.join("qemu"));
    qemu.arg("-L").arg(usr.join("share/qemu")).arg("-L").arg(usr.join("share/seabios"));

    // Some virtual machines have a /dev/kvm that opens, and on which no ordinary kernel boots.
    let cpu = fs::read_to_string("/proc/cpuinfo").unwrap();
    if cpu.split_whitespace().any(|flag| matches!(flag, "vmx" | "svm")) {
        qemu.args(["-accel", "kvm"]);
    }
    qemu.args(["-accel", "tcg", "-cpu", "max", "-smp", "2", "-m", "3072"]);
    qemu.args(["-nodefaults", "-display", "none", "-no-reboot"]);
    // A failing test shows the end of the console.
    qemu.args([
        "-chardev",
        "file,id=console,path=/dev/stderr,append=on",
        "-serial",
        "chardev:console",
    ]);
    qemu.arg("-kernel").arg(tools.join("kernel")).arg("-initrd").arg(initramfs);
    qemu.args(["-append", "console=ttyS0 quiet panic=-1"]);
    let network = format!(
        "user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{tunnel}-:3128,\
         guestfwd=tcp:{GUEST_API_ADDRESS}:{API_PORT}-cmd:'{}' nc 127.0.0.1 {api_port}",
        busybox.display()
    );
    qemu.args(["-netdev", &network, "-device", "virtio-net-pci,netdev=net,romfile="]);
    qemu
}

impl Tunnel {
    /// A connection to an address inside the guest, unless it is refused.
    pub fn dial(self, address: &str) -> io::Result<TcpStream> {
        let mut stream = self.connect()?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(format!("CONNECT {address} HTTP/1.1\r\n\r\n").as_bytes())?;
        Message::read_head(&mut BufReader::new(&stream))?;
        Ok(stream)
    }

    fn connect(self) -> io::Result<TcpStream> {
        TcpStream::connect(("127.0.0.1", self.0))
    }

    /// The API server takes a plain tunnel only on a Unix socket.
    fn serve_at(self, path: &Path) {
        let listener = UnixListener::bind(path).unwrap();
        thread::spawn(move || {
            for server in listener.incoming().flatten() {
                let Ok(guest) = self.connect() else { continue };
                thread::spawn(move || {
                    thread::scope(|scope| {
                        scope.spawn(|| {
                            let _ = io::copy(&mut &server, &mut &guest);
                            guest.shutdown(Shutdown::Both)
                        });
                        let _ = io::copy(&mut &guest, &mut &server);
                        server.shutdown(Shutdown::Both)
                    })
                });
            }
        });
    }
}

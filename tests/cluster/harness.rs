//! The control plane that the other tests stand on.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use serde_json::json;

use crate::mock::Mock;
use crate::scene::assert_mentions;
use test_support::download::{Upstream, sha256};
use test_support::tools::{PROGRAMS, Search};
use test_support::{
    ControlPlane, Crds, Object, Process, deployment, eventually, eventually_some, function, node,
    object, peer_rules, pod, run, scratch,
};

#[test]
fn real_controllers_place_pods_and_a_wipe_leaves_nothing() {
    let plane = ControlPlane::lease();
    let api = &plane.api;
    plane.start_scheduler();
    plane.start_controllers(&["deployment", "replicaset"]);
    let template = json!({
        "metadata": {"labels": {"app": "web"}},
        "spec": pod("web", "1", "1Gi")["spec"],
    });
    api.load(&[
        node("a", "2", "8Gi"),
        object("Namespace", "shop"),
        deployment("web", &template).in_namespace("shop"),
        function("held", "python").with(json!({"metadata": {"finalizers": ["example.test/hold"]}})),
    ]);
    let peer = plane.account("peer", &peer_rules());
    assert!(!peer.may("watch", "", "pods", ""));
    Crds::CertManager.install(api);
    eventually("a bound Pod", || api.list("Pod").iter().any(|pod| pod["spec"]["nodeName"] == "a"));

    plane.wipe();

    for kind in ["Node", "Pod", "Deployment", "Function", "ServiceAccount"] {
        assert!(api.list(kind).is_empty(), "a {kind} is left");
    }
    assert!(!api.exists(&object("Namespace", "shop")));
    let definitions = run(plane.kubectl().args(["get", "crds", "-o", "name"])).succeeds().stdout;
    assert!(definitions.contains("functions.fission.io") && !definitions.contains("cert-manager"));
}

/// Serves every release as a small file that names its program, with checksums in upstream's formats.
fn mock_upstream(corrupt: &'static str) -> Upstream {
    let upstream_at = |url: &str| Upstream {
        kubernetes: format!("{url}/kubernetes"),
        etcd: format!("{url}/etcd"),
        helm: format!("{url}/helm"),
    };
    let mut files = HashMap::new();
    for release in upstream_at("").releases() {
        let mut bytes = release.program.as_bytes().to_vec();
        let mut checksums = sha256(&bytes);
        if let Some(member) = &release.member {
            let directory = scratch("archive");
            fs::create_dir_all(directory.join(member).parent().unwrap()).unwrap();
            fs::write(directory.join(member), &bytes).unwrap();
            run(Command::new("tar").current_dir(&directory).args(["-czf", "archive", member]))
                .succeeds();
            bytes = fs::read(directory.join("archive")).unwrap();
            let name = release.url.rsplit('/').next().unwrap();
            checksums = format!("{}  other.zip\n{}  {name}\n", sha256(b""), sha256(&bytes));
        }
        if release.program == corrupt {
            bytes.push(0);
        }
        files.insert(release.checksum_url, checksums.into_bytes());
        files.insert(release.url, bytes);
    }
    upstream_at(
        &Mock::serve(move |path| {
            files.get(path).map_or((404, Vec::new()), |file| (200, file.clone()))
        })
        .url,
    )
}

fn search(upstream: &Upstream) -> Search {
    let prefix = scratch("target").join("tools");
    Search { named: None, path: Vec::new(), prefix, releases: upstream.releases() }
}

#[test]
fn programs_found_nowhere_are_downloaded_once() {
    let mut search = search(&mock_upstream("none"));
    let found = search.find().unwrap();
    let contents: Vec<_> = found.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    assert_eq!(contents, PROGRAMS);

    search.releases.clear();
    assert_eq!(search.find().unwrap(), found);
}

#[test]
fn a_wrong_checksum_or_an_incomplete_directory_fails_with_the_reason() {
    let mut search = search(&mock_upstream("helm"));
    assert_mentions(&format!("{:#}", search.find().unwrap_err()), &["helm-v", "checksum"]);
    assert!(!search.prefix.join("bin/helm").exists());

    search.named = Some(scratch("empty"));
    let error = format!("{:#}", search.find().unwrap_err());
    assert_mentions(&error, &["AUTOFISSION_TEST_TOOLS", "etcd is missing"]);
}

#[test]
fn a_killed_test_binary_leaves_no_process_and_no_file() {
    const VICTIM: &str = "AUTOFISSION_TEST_VICTIM";
    if std::env::var_os(VICTIM).is_some() {
        let mut child = Process::spawn(Command::new("sleep").arg("600"));
        eprintln!("{} {}", child.id(), scratch("victim").display());
        child.wait();
        return;
    }
    let this_test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let mut victim = Process::spawn(command.args([&this_test, "--nocapture"]).env(VICTIM, "1"));
    let line = eventually_some("its child", || victim.log().strip_suffix('\n').map(String::from));
    let (pid, directory) = line.split_once(' ').unwrap();
    // A zombie has ended too; an init process may be slow to reap it.
    let is_running = || {
        let state = run(Command::new("ps").args(["-o", "stat=", "-p", pid])).stdout;
        !state.trim().is_empty() && !state.contains('Z')
    };
    assert!(is_running() && fs::exists(directory).unwrap());

    victim.kill();

    eventually("the clean-up", || !is_running() && !fs::exists(directory).unwrap());
}

//! The binary as a kubectl plugin.

use std::process::Command;

use serde_json::json;

use super::dump;
use crate::scene::{assert_mentions, room_for};
use test_support::{Object, function, parse_yaml, repository, run, scratch, tool};

#[test]
fn kubectl_runs_it_and_its_help_and_remedies_say_so() {
    let plane = room_for(8);
    plane.api.create(&function("large", "python").requesting("64", "1Gi"));
    let directory = scratch("bin");
    let link = directory.join("kubectl-autofission");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_autofission"), link).unwrap();
    let kubectl = |arguments: &[&str]| {
        let mut kubectl = tool("kubectl");
        kubectl.env("PATH", &directory).env("KUBECONFIG", &plane.kubeconfig);
        run(kubectl.arg("autofission").args(arguments))
    };

    let help = kubectl(&["--help"]).succeeds().stdout;
    assert_mentions(&help, &["Usage: kubectl autofission ", "  kubectl autofission --once"]);
    let help = kubectl(&["check", "--help"]).succeeds().stdout;
    assert_mentions(&help, &["Usage: kubectl autofission check", "| kubectl autofission check"]);
    let report = kubectl(&["doctor"]).succeeds().stdout;
    assert_mentions(
        &report,
        &["$ kubectl autofission explain default/large", "$ helm install autofission "],
    );
    let patch = dump(&[function("hello", "python").with(json!({"spec": {"package": null}}))]);
    let refusal = kubectl(&["check", "-f", patch.to_str().unwrap()]).exits(1).stdout;
    assert_mentions(&refusal, &["| kubectl autofission check -f -"]);
}

#[test]
fn the_krew_manifest_has_each_archive() {
    let directory = scratch("dist");
    let manifest = || {
        let mut script = Command::new("bash");
        script.arg(repository(".ci/krew-manifest"));
        run(script.args(["1.2.3-rc.1", "https://example.test/repo"]).arg(&directory))
    };
    manifest().exits(1);
    for platform in ["darwin-arm64", "linux-amd64"] {
        std::fs::write(directory.join(format!("autofission-1.2.3-rc.1-{platform}.tar.gz")), "abc")
            .unwrap();
    }
    let plugin = parse_yaml(&manifest().succeeds().stdout).remove(0);
    assert_eq!(plugin["spec"]["version"], "v1.2.3-rc.1");
    assert_eq!(
        plugin["spec"]["platforms"][1],
        json!({
            "selector": {"matchLabels": {"os": "linux", "arch": "amd64"}},
            "uri": "https://example.test/repo/releases/download/v1.2.3-rc.1/autofission-1.2.3-rc.1-linux-amd64.tar.gz",
            "sha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
            "bin": "autofission",
        })
    );
}

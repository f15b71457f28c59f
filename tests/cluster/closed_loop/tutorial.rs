//! The commands of `docs/tutorial.md`, in their order.

use std::time::Instant;

use serde_json::json;

use super::{
    install::Chart,
    rig::{Rig, full, nodes},
};
use crate::subcommands::run_in_shell;
use test_support::{Object, eventually_eq, read_yaml, repository};

/// They need a container runtime or the internet. The rig has their results.
const ELSEWHERE: [&str; 9] = [
    "kind ",
    "docker ",
    "kubectl apply -f https://",
    "kubectl create -k ",
    "kubectl -n kube-system ",
    "kubectl -n cert-manager ",
    "kubectl -n fission port-forward ",
    "helm repo ",
    "helm install fission ",
];

#[test]
fn the_tutorial_borrows_gives_way_and_leaves() {
    let values = json!({"controller": {"minFreeCpu": null, "minFreeMemory": null}});
    let mut rig = Rig::with_chart(&nodes(&["a", "b"]), &Chart { values, ..Chart::default() });
    rig.plane.start_controllers(&["job"]);
    let page = std::fs::read_to_string(repository("docs/tutorial.md")).unwrap().replace("\\\n", "");
    let blocks = page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let setup = format!("autofission() {{ '{}' \"$@\"; }}", env!("CARGO_BIN_EXE_autofission"));
    let start = Instant::now();

    for command in blocks.flat_map(str::lines) {
        if ELSEWHERE.iter().any(|each| command.starts_with(each))
            || command.starts_with("cargo install")
        {
            continue;
        }
        if let Some(rest) = command.strip_prefix("helm install autofission ") {
            // The rig has installed it, with ports of its own.
            run_in_shell(&rig.plane, &format!("helm upgrade --dry-run=server autofission {rest}"));
        } else if command.contains("fission spec apply") {
            apply_spec(&rig);
        } else if command.starts_with("examples/compress/feed ") {
            rig.set_busy("compress", true);
            rig.reaches(&[("compress", full(14))]);
        } else if command.starts_with("helm uninstall autofission ") {
            assert!(rig.ended_since("compress", start).iter().any(|pod| pod.preempted));
            rig.autofission.stop();
            rig.autofission.release(&rig.plane).uninstall();
        } else {
            run_in_shell(&rig.plane, &format!("{setup}; {command}"));
        }
    }
    eventually_eq("its own MaxScale", full(2), || rig.standing("compress"));
    assert_eq!(rig.function("compress").annotation("calculated-maxscale"), "");
}

/// As `fission spec apply` does, which fills the namespaces in.
fn apply_spec(rig: &Rig) {
    let specs = read_yaml(&repository("examples/compress/specs/compress.yaml"));
    let find = |kind: &str| {
        specs.iter().find(|each| each["kind"] == kind).unwrap().clone().in_namespace("default")
    };
    for file in find("ArchiveUploadSpec")["include"].as_array().unwrap() {
        assert!(repository("examples/compress").join(file.text("")).is_file());
    }
    let namespace = json!({"namespace": "default"});
    let references =
        json!({"spec": {"environment": namespace, "package": {"packageref": namespace}}});
    rig.deploy_in(&find("Function").with(references), &find("Environment"));
}

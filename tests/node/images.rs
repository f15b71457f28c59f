//! Images as `docker save` writes them, made without Docker.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use test_support::{Object, Process, download::sha256, read_yaml, repository, run, scratch};

const TARGET: &str = "x86_64-unknown-linux-gnu";

/// Runs a build or an installation in the repository.
pub fn build(command: &mut Command) {
    Process::spawn(command.current_dir(repository("")))
        .wait_for(Duration::from_hours(1))
        .succeeds();
}

/// Writes ours, under the name that the chart asks for.
pub fn write_autofission(directory: &Path) {
    let root = scratch("image").join("root");
    build(Command::new(repository("deploy/build-image-root")).arg("amd64").arg(&root));
    let chart = read_yaml(&repository("deploy/helm/autofission/Chart.yaml")).remove(0);
    let name = format!("autofission:{}", chart.text("/appVersion"));
    write(directory, &name, &root, &dockerfile_config());
}

/// What the Dockerfile's last stage sets. An instruction that this does not follow fails the test.
fn dockerfile_config() -> Value {
    let dockerfile = fs::read_to_string(repository("Dockerfile")).unwrap().replace("\\\n", "");
    assert!(dockerfile.contains(r#"deploy/build-image-root "$TARGETARCH" /out"#));
    assert!(dockerfile.contains("ARG RUNTIME_IMAGE=scratch\n"));
    let (_, last_stage) = dockerfile.split_once("FROM $RUNTIME_IMAGE\n").unwrap();
    let mut config = json!({"Env": []});
    for line in last_stage.lines() {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("ENV", variable) => config["Env"].as_array_mut().unwrap().push(variable.into()),
            ("USER", user) => config["User"] = user.into(),
            ("ENTRYPOINT", words) => config["Entrypoint"] = serde_json::from_str(words).unwrap(),
            ("COPY", "--from=build /out/ /") | ("" | "#" | "LABEL" | "EXPOSE", _) => {}
            _ => panic!("teach tests/node/images.rs the Dockerfile's line: {line}"),
        }
    }
    config
}

/// Writes the stand-ins' images, which hold one program and no shell, and returns that program.
pub fn write_stand_ins(directory: &Path) -> PathBuf {
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--locked", "--package=guest", "--target", TARGET]);
    build(
        cargo
            .arg("--target-dir=target/node/guest")
            .env("RUSTFLAGS", "-C target-feature=+crt-static"),
    );
    let program = repository(&format!("target/node/guest/{TARGET}/release/guest"));
    let root = scratch("image").join("root");
    fs::create_dir(&root).unwrap();
    fs::copy(&program, root.join("guest")).unwrap();
    for (name, role) in [("pause", "pause"), ("app", "fetcher"), ("env", "runtime")] {
        let config = json!({"Entrypoint": ["/guest", role]});
        write(directory, &format!("example.test/{name}:1"), &root, &config);
    }
    program
}

fn write(directory: &Path, name: &str, root: &Path, config: &Value) {
    let parts = scratch("parts");
    archive(root, &parts.join("layer.tar"));
    let digest = format!("sha256:{}", sha256(&fs::read(parts.join("layer.tar")).unwrap()));
    let config = json!({
        "architecture": "amd64",
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [digest]},
    });
    fs::write(parts.join("config.json"), config.to_string()).unwrap();
    let manifest = json!([{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]);
    fs::write(parts.join("manifest.json"), manifest.to_string()).unwrap();
    archive(&parts, &directory.join(name.replace(['/', ':'], "-") + ".tar"));
}

fn archive(directory: &Path, to: &Path) {
    let names = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name());
    let mut tar = Command::new("tar");
    tar.args(["--create", "--owner=0", "--group=0", "--file"]).arg(to).args(names);
    run(tar.current_dir(directory)).succeeds();
}

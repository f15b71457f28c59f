//! `check`, on spec directories as they really are.

use std::fmt::Write;
use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;

use super::parsed;
use crate::scene::assert_mentions;
use test_support::{
    Autofission, Finished, Object, bare_environment, environment, fixture, function, object,
};

const ENVIRONMENT: &str = "\
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: python
spec:
  version: 3
  runtime: {image: example.test/python}
  resources:
    requests:
      cpu: 1
";

/// With `ENVIRONMENT`, it lacks only a memory request.
const FUNCTION: &str = r#"apiVersion: fission.io/v1
kind: Function
metadata:
  name: hello
  annotations:
    autoscaling.fission.io/cluster-capacity: "true"
    autoscaling.fission.io/max-scale: "8"
spec:
  environment:
    name: python
    namespace: ""
  resources: {}
  InvokeStrategy:
    ExecutionStrategy:
      ExecutorType: newdeploy
      MinScale: 1
  package: {}
"#;

pub fn check(files: &[(&str, &[u8])], arguments: &[&str]) -> Finished {
    let autofission = Autofission::new();
    for (name, contents) in files {
        let path = autofission.directory.join("specs").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    autofission.args(["check", "-f", "specs"]).args(arguments).run()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn the_directory_that_fission_writes_passes() {
    let finished = Autofission::new().args(["check", "-f"]).arg(fixture("specs")).run().succeeds();
    assert_eq!(finished.stdout, "1 Function: 1 opted in, 0 refused\n");
}

#[test]
fn each_finding_has_its_file_and_line_and_a_broken_file_stops_no_other() {
    let pooled = FUNCTION
        .replace("newdeploy", "poolmgr")
        .replace("\"8\"", "many")
        .replace("hello", "pooled");
    let typos = FUNCTION
        .replace("\"true\"", "ture")
        .replace("max-scale", "maxscale")
        .replace("hello", "typos")
        .replace("MinScale", "MaxScale");
    let later = format!(
        "a: [1, 2\n---\n{}",
        FUNCTION.replace("name: python", "name: node").replace("hello", "later")
    );
    let files: [(_, &[u8]); 9] = [
        ("env.yaml", ENVIRONMENT.as_bytes()),
        ("hello.yaml", FUNCTION.as_bytes()),
        ("joined.yaml", &[ENVIRONMENT, FUNCTION].concat().into_bytes()),
        ("kind.yaml", &FUNCTION.replace("kind: Function", "kind: Funtion").into_bytes()),
        ("later.yaml", later.as_bytes()),
        ("pasted.yaml", &FUNCTION.replace("kind: ", "kind:\u{a0}").into_bytes()),
        ("pooled.yaml", pooled.as_bytes()),
        (
            "quoted.yaml",
            &FUNCTION
                .replace("MinScale: 1", "MinScale: \"1\"")
                .replace("hello", "quoted")
                .into_bytes(),
        ),
        ("typos.yaml", typos.as_bytes()),
    ];
    insta::assert_snapshot!("check", check(&files, &[]).exits(1).stdout);
    insta::assert_snapshot!("check_json", check(&files[..2], &["-o", "json"]).exits(1).stdout);
    check(&files[2..6], &[]).exits(2);
}

#[test]
fn a_kind_in_full_width_letters_is_not_skipped_as_another_kind() {
    let typed = FUNCTION.replace("kind: Function", "kind: Ｆｕｎｃｔｉｏｎ");
    let output = check(&[("hello.yaml", typed.as_bytes())], &[]).exits(2).stdout;
    assert!(output.contains("hello.yaml:2: error:") && output.contains("not ASCII"), "{output}");
}

#[test]
fn an_ordinary_file_gives_the_same_result_as_a_clean_one() {
    let clean = format!("{ENVIRONMENT}---\n{FUNCTION}");
    let crlf = clean.replace('\n', "\r\n");
    let python =
        bare_environment("python").with(json!({"spec": {"resources": {"requests": {"cpu": 0.5}}}}));
    let note = json!({"metadata": {"annotations": {"note": "\u{1F600}"}}});
    let hello = function("hello", "python").with(note);
    let kindless =
        json!({"kind": "FunctionList", "items": [hello.clone().with(json!({"kind": null}))]});
    let anchored = clean
        .replace(
            "  resources: {}\n",
            "  shared: &strategy {ExecutorType: newdeploy, MinScale: 9}\n",
        )
        .replace("ExecutorType: newdeploy\n", "<<: *strategy\n");
    let variants: [(_, Vec<u8>); 16] = [
        ("crlf", crlf.clone().into()),
        ("bom", format!("\u{feff}{ENVIRONMENT}---\n\u{feff}{FUNCTION}").into()),
        ("utf-16le", utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes)),
        ("utf-16be", utf16(&format!("\u{feff}{clean}"), u16::to_be_bytes)),
        ("latin-1 comment", [b"# caf\xe9\n", clean.as_bytes()].concat()),
        ("empty documents", format!("---\n---\n# nothing\n---\n{clean}...\n---\nnull\n").into()),
        ("bare values", clean.replace("\"true\"", "true").replace("\"8\"", "8").into()),
        (
            "nulls",
            clean
                .replace("resources: {}", "resources:\n  secrets: ~")
                .replace("\"\"", "null")
                .into(),
        ),
        ("anchors", anchored.into()),
        ("old group", clean.replace("fission.io/v1", "fv1.io/v1").into()),
        (
            "key case",
            clean
                .replace("InvokeStrategy", "invokeStrategy")
                .replace("ExecutorType", "executortype")
                .into(),
        ),
        ("other kinds", format!("kind: ArchiveUploadSpec\nname: x\n---\n{clean}").into()),
        ("list", json!({"items": [python, hello], "kind": "List"}).to_string().into()),
        ("array with tabs", format!("[\n\t{python},\n\t{hello}\n]").into()),
        (
            "json stream",
            format!("{python}\n{}\n", hello.to_string().replace('\u{1F600}', r"\ud83d\ude00"))
                .into(),
        ),
        ("typed list", format!("{python}{kindless}").into()),
    ];
    let outcome = |contents: &[u8]| {
        let finished = check(
            &[("all.YML", contents), ("README", b"{ no yaml"), (".git/x.yaml", b"[")],
            &["-ojson"],
        );
        let mut outcome = parsed(&finished.exits(1));
        outcome["findings"][0]["line"].take();
        outcome
    };
    let expected = outcome(clean.as_bytes());
    assert_mentions(expected.text("/findings/0/message"), &["--minmemory"]);
    assert_eq!(expected["findings"].as_array().unwrap().len(), 1);
    for (name, contents) in variants {
        assert_eq!(outcome(&contents), expected, "{name}");
    }
}

#[test]
fn requests_come_from_the_nearest_environment_or_from_a_limit_range() {
    let hello = function("hello", "python").to_string();
    let full = environment("python", "1", "1Gi").to_string();
    let bare = bare_environment("python").to_string();
    let mut files = vec![
        ("a/env.json", &full),
        ("a/fn.json", &hello),
        ("b/env.json", &bare),
        ("b/fn.json", &hello),
    ];
    let run = |files: &[(&str, &String)]| {
        check(&files.iter().map(|(name, text)| (*name, text.as_bytes())).collect::<Vec<_>>(), &[])
    };
    let refused = run(&files).exits(1).stdout;
    assert!(refused.contains("b/fn.json") && !refused.contains("a/fn.json"), "{refused}");

    let defaults = json!([{"type": "Container", "default": {"cpu": 1, "memory": "1Gi"}}]);
    let range =
        object("LimitRange", "defaults").with(json!({"spec": {"limits": defaults}})).to_string();
    files.push(("range.json", &range));
    run(&files).succeeds();
}

#[test]
fn hostile_input_is_refused_at_a_stated_limit() {
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..60 {
        writeln!(bomb, "a{level}: &a{level} [{}]", format!("*a{}, ", level - 1).repeat(9)).unwrap();
    }
    for (contents, words) in [
        (bomb.into_bytes(), &["aliases", "8 MiB"][..]),
        ("[".repeat(100_000).into_bytes(), &["limit"]),
        (("[".repeat(101_000) + &"]".repeat(101_000)).into_bytes(), &["limit"]),
        (("{a: ".repeat(150) + &"}".repeat(150)).into_bytes(), &["100 levels"]),
        (b"a: &a [*a]".to_vec(), &["alias"]),
        (vec![b'#'; (16 << 20) + 1], &["16 MiB"]),
        (b"\x1f\x8b\x08\0\0\0".to_vec(), &["save it as UTF-8"]),
    ] {
        let finished =
            check(&[("bad.yaml", &contents), ("good.yaml", FUNCTION.as_bytes())], &[]).exits(2);
        assert_mentions(&finished.stdout, &[words, &["bad.yaml", "1 opted in"]].concat());
    }
}

#[test]
fn standard_input_is_read_and_a_missing_path_is_named() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_autofission"));
    command
        .args(["check", "-f", "-", "-f", "absent.yaml"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let input = format!("{ENVIRONMENT}---\n{FUNCTION}");
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(
        &String::from_utf8_lossy(&output.stdout),
        &["stdin:23: refused", "absent.yaml: error"],
    );
    assert_mentions(&check(&[("README", b"")], &[]).exits(2).stdout, &["holds no .yaml"]);
}

//! Text from objects stays text, wherever it is shown.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{dump, json_of};
use crate::scene::{assert_mentions, room_for};
use test_support::{
    Autofission, Finished, Object, environment, eventually_some, executor, function,
    function_deployment, node, object, parse_yaml, pod, priority_class, replica,
};

/// It clears the screen in two ways, hides what follows, reverses it, and forges a remedy.
const HOSTILE: &str = "\x1b[2J\u{9b}2J\x1b[8m\x07\r\u{202e}\u{2028}'\"\n      $ kubectl forged\n";

/// It does not use the product's own idea of what is printable.
#[track_caller]
fn assert_is_text(output: &str) {
    let mut unstyled = output.to_owned();
    for own_style in ["0", "1", "2", "31", "32", "33", "36"] {
        unstyled = unstyled.replace(&format!("\x1b[{own_style}m"), "");
    }
    for line in unstyled.split('\n') {
        assert!(line.chars().all(|c| matches!(c, ' '..='~' | '…')), "not text: {line:?}");
        assert!(!line.trim_start().starts_with("$ kubectl forged"), "a forged line in: {output}");
    }
}

/// With colour, since the stream would otherwise strip escape codes along with the styles.
#[track_caller]
fn run_as_on_a_terminal(autofission: Autofission) -> Finished {
    let finished = autofission.env("CLICOLOR_FORCE", "1").env("COLUMNS", "60").run();
    assert!(matches!(finished.code, Some(0..=2)), "{}", finished.stderr);
    assert_is_text(&finished.stdout);
    assert_is_text(&finished.stderr);
    finished
}

/// It has something for each part of the output to say.
fn cluster() -> Value {
    let hello = function("hello", "python").with(json!({"metadata": {"uid": "u1"}}));
    let hard = json!({"hard": {"requests.example.test/card": "9"}});
    let card = json!({"example.test/card": "1"});
    let resources = json!({"spec": {"resources": {"requests": card, "limits": card}}});
    let taint = json!({"key": "team", "value": "search", "effect": "NoSchedule"});
    let podspec =
        json!({"containers": [], "priorityClassName": "low", "nodeSelector": {"disk": "fast"}});
    let roomy = json!({"metadata": {"labels": {"disk": "fast"}}, "status": {"allocatable": card}});
    json!([
        node("node-a", "4", "8Gi").with(roomy),
        node("node-b", "4", "8Gi").with(json!({"spec": {"taints": [taint]}})),
        priority_class("low", -10),
        executor(&[("FETCHER_MINCPU", "10m")]),
        object("ResourceQuota", "budget").with(json!({"spec": hard, "status": hard})),
        environment("python", "490m", "240Mi")
            .with(json!({"spec": {"runtime": {"podspec": podspec}}})),
        function("carded", "python").with(resources).annotated("wieght", "2"),
        function("capped", "python").annotated("max-scale", "3"),
        function("lost", "absent"),
        function("typo", "python").annotated("cluster-capacity", "ture"),
        function_deployment(&hello, "490m", "240Mi"),
        replica(&hello, "hello-1", "490m", "240Mi").on_node("node-a"),
        pod("web", "1", "64Mi"),
        hello,
    ])
}

/// Every value, and every key of the maps whose keys the user chooses.
fn collect_strings(value: &Value, strings: &mut BTreeSet<String>) {
    const MAPS: [&str; 6] =
        ["labels", "annotations", "requests", "allocatable", "hard", "nodeSelector"];
    match value {
        Value::String(text) => {
            strings.insert(text.clone());
        }
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, strings)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if let Some(map) = field.as_object()
                    && MAPS.contains(&name.as_str())
                {
                    strings.extend(map.keys().cloned());
                }
                collect_strings(field, strings);
            }
        }
        _ => {}
    }
}

/// Every occurrence changes alike, so that objects still refer to each other.
fn with_hostile_suffix(objects: &Value, text: &str) -> Vec<Value> {
    let hostile = json!(format!("{text}{HOSTILE}")).to_string();
    let changed = objects.to_string().replace(&json!(text).to_string(), &hostile);
    serde_json::from_str(&changed).unwrap()
}

#[test]
fn whichever_string_is_hostile_every_subcommand_prints_text() {
    let cluster = cluster();
    let clean = dump(cluster.as_array().unwrap());
    let mut strings = BTreeSet::new();
    collect_strings(&cluster, &mut strings);
    let mut shown = 0;
    for text in &strings {
        let file = dump(&with_hostile_suffix(&cluster, text));
        let on_file = |arguments: &[&str]| Autofission::new().args(arguments).arg("-f").arg(&file);
        let mut commands = vec![
            on_file(&["status", "--unmanaged", "-owide"]),
            on_file(&["status", "-oyaml"]),
            on_file(&["check"]),
            on_file(&["explain", "hello", "-ojson"]),
            on_file(&["explain", "hello", "--sharing=fair"]),
            on_file(&["explain", "carded"]),
        ];
        commands
            .push(Autofission::new().args(["status", "-f"]).arg(&clean).arg("--with").arg(&file));
        for command in commands {
            shown += usize::from(run_as_on_a_terminal(command).stdout.contains("forged"));
        }
    }
    assert!(shown >= 30, "the text was shown only {shown} times");
}

#[test]
fn machine_formats_keep_the_value() {
    let file = dump(&with_hostile_suffix(&cluster(), "capped"));
    let status = || Autofission::new().args(["status", "-f"]).arg(&file);
    let json = json_of(status());
    assert_eq!(json["functions"][0]["name"], format!("capped{HOSTILE}"));
    assert_eq!(parse_yaml(&status().arg("-oyaml").run().succeeds().stdout), [json]);
}

#[test]
fn a_shell_takes_a_name_in_a_printed_command_for_one_argument() {
    for name in ["a; echo b", "$(echo a)", "`echo a`", "a' 'b", "a\"\\", "*", "--all", "a\nb"] {
        let objects = [
            node("a", "4", "8Gi"),
            environment("python", "490m", "240Mi"),
            function(name, "python").annotated("max-scale", "3"),
        ];
        let explain = Autofission::new().arg("explain").arg(format!("default/{name}"));
        let explained = json_of(explain.arg("-f").arg(dump(&objects)));
        let command = explained.text("/waysToRaise/0/command");
        let script = format!(r#"kubectl() {{ printf '%s\n' "$@"; }}; {command}"#);
        let printed =
            test_support::run(std::process::Command::new("/bin/sh").args(["-c", &script]));
        let arguments: Vec<_> = printed.stdout.lines().collect();
        let expected = name.replace('\n', r"\n").replace("--", r"\u002d-");
        assert_eq!(arguments[3..6], [&expected, "-n", "default"], "{command}");
        assert_eq!(arguments.len(), 7, "{command}");
    }
}

/// The API server checks names and labels, but stores any text in these fields.
#[test]
fn what_a_tenant_can_store_stays_text_in_doctor_the_log_annotations_and_events() {
    let plane = room_for(8);
    let resource = json!({format!("example.test/{HOSTILE}"): "1"});
    let resources = json!({"spec": {"resources": {"requests": resource, "limits": resource}}});
    let class = json!({"containers": [], "priorityClassName": HOSTILE});
    let stored = plane.api.load(&[
        function("greedy", "python").with(resources),
        function("classy", "classy"),
        environment("classy", "490m", "240Mi")
            .with(json!({"spec": {"runtime": {"podspec": class}}})),
        function("weighty", "python").annotated("weight", HOSTILE),
    ]);

    for arguments in [&["doctor"][..], &["doctor", "-ojson"], &["status"], &["explain", "classy"]] {
        let finished = run_as_on_a_terminal(plane.autofission().args(arguments));
        assert_mentions(&finished.stdout, &["forged"]);
    }
    for format in ["--log-format=text", "--log-format=json"] {
        let once = plane.autofission().args(["--once", "--dry-run", format]);
        assert_mentions(&run_as_on_a_terminal(once).stderr, &["forged"]);
    }

    let daemon = plane.autofission().daemon();
    let event = eventually_some("an Event", || plane.api.events(&stored[1], "Rejected").pop());
    assert_mentions(event.text("/note"), &["forged"]);
    assert_is_text(event.text("/note"));
    let limit = eventually_some("the annotation", || {
        let annotations = &plane.api.get(&stored[0])["metadata"]["annotations"];
        annotations["autoscaling.fission.io/limited-by"].as_str().map(str::to_owned)
    });
    assert_is_text(&limit);
    assert_is_text(&daemon.metrics().0);
    assert_is_text(&daemon.log());
}

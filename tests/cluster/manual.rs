//! The docs say what the program does, and their links lead somewhere.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use crate::scene::{assert_mentions, room_for};
use test_support::{Autofission, eventually, function, repository, review};

fn page(name: &str) -> String {
    fs::read_to_string(repository(name)).unwrap()
}

/// The files with this extension, in depth.
fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|each| each == extension) {
            found.push(path);
        }
    }
    found
}

/// What stands in backticks in the first column of the tables under this heading.
fn documented(page_name: &str, heading: &str) -> BTreeSet<String> {
    let page = page(page_name);
    let section = page.split_once(heading).unwrap().1.split("\n#").next().unwrap();
    let cells = section.lines().filter_map(|line| line.split('|').nth(1));
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    names.map(|name| name.split('{').next().unwrap().to_owned()).collect()
}

#[test]
fn the_reference_of_flags_is_the_help() {
    let help = Autofission::new().arg("--help").run().succeeds().stdout;
    assert_mentions(&page("docs/reference/flags.md"), &[&help]);
}

#[test]
fn the_output_of_explain_is_the_real_one() {
    let explain = Autofission::new()
        .args(["explain", "thumbnail", "-f"])
        .arg(repository("examples/cluster.yaml"));
    assert_mentions(&page("docs/reference/cli.md"), &[&explain.run().succeeds().stdout]);
}

#[test]
fn the_metrics_are_those_that_a_controller_serves() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let webhook = plane.autofission().unregistered_webhook();
    webhook.ask("/mutate", &review(&hello, None));
    eventually("the last series to appear", || webhook.daemon.metrics().0.contains("borrowed_cpu"));

    let metrics = webhook.daemon.metrics().0;
    let served = metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE autofission_")?.split(' ').next());
    let without_suffix = |name: &str| name.trim_end_matches("_total").to_owned();
    let documented = documented("docs/reference/metrics.md", "## Metrics");
    assert_eq!(
        documented.iter().map(|name| without_suffix(name)).collect::<BTreeSet<_>>(),
        served.map(without_suffix).collect()
    );
}

#[test]
fn the_alerts_and_the_events_are_those_of_the_source() {
    let rules = page("deploy/helm/autofission/files/alerts.yaml");
    let alerts = rules.lines().filter_map(|line| Some(line.split_once("- alert: ")?.1.to_owned()));
    assert_eq!(documented("docs/reference/metrics.md", "## Alerts"), alerts.collect());

    // A reason is a quoted word with a capital.
    let source = page("src/controller/events.rs");
    let words = source.split("#[cfg(test)]").next().unwrap().split('"');
    let reasons = words.filter(|word| {
        word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphabetic)
    });
    let reasons = reasons.filter(|word| {
        !["Autofission", "Function", "Normal", "Reconcile", "Warning"].contains(word)
    });
    assert_eq!(
        documented("docs/reference/metrics.md", "## Events"),
        reasons.map(str::to_owned).collect()
    );
}

#[test]
fn every_annotation_of_the_source_is_in_the_reference() {
    let reference = page("docs/reference/annotations.md");
    let mut keys = BTreeSet::new();
    for path in files(&repository("crates/core/src"), "rs") {
        for line in fs::read_to_string(path).unwrap().lines().filter(|line| line.contains("const "))
        {
            let key = line
                .split_once("\"autoscaling.fission.io/")
                .and_then(|(_, rest)| rest.split_once('"'));
            keys.extend(key.map(|(key, _)| format!("`{key}`")).filter(|key| key != "``"));
        }
    }
    assert!(keys.len() > 10, "{keys:?}");
    assert_mentions(&reference, &keys.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut pages = ["README.md", "CHANGELOG.md"].map(repository).to_vec();
    pages.extend(
        ["benches", "crates", "docs", "src", "tests"]
            .iter()
            .flat_map(|each| files(&repository(each), "md")),
    );
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .chars()
            .filter(|c| c.is_alphanumeric() || " -".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for path in &pages {
        let text = fs::read_to_string(path).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !target.exists() || !(heading.is_empty() || has_heading()) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

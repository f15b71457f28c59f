//! Two teams under `--sharing=namespace`, on a node with room for 40 replicas.

use serde_json::{Value, json};

use super::install::Chart;
use super::rig::{Rig, full, small};
use test_support::{
    Object, bare_environment, eventually, node, object, parse_yaml, pod, repository,
};

fn deploy_busy(rig: &Rig, namespace: &str, function: Value) {
    let name = function.name().to_owned();
    let function = function.in_namespace(namespace).with(json!({"spec": {
        "environment": {"namespace": namespace},
        "package": {"packageref": {"namespace": namespace}},
    }}));
    rig.deploy_in(&function, &bare_environment(&name).in_namespace(namespace));
    rig.set_busy(&name, true);
}

/// It allows `team-a` 8 CPUs of surplus replicas.
fn documented_quota() -> Value {
    let page = std::fs::read_to_string(repository("docs/teams.md")).unwrap();
    let (_, recipe) = page.split_once("## Cap a team's borrowing").unwrap();
    let (_, block) = recipe.split_once("```yaml").unwrap();
    parse_yaml(block.split_once("```").unwrap().0).remove(0)
}

#[test]
fn a_quota_caps_a_teams_surplus_and_ten_functions_win_a_team_nothing() {
    let values = json!({"controller": {"sharing": "namespace", "yieldSeconds": 1}});
    let rig = Rig::with_chart(&[node("a", "20", "64Gi")], &Chart { values, ..Chart::default() });
    let team_a = rig.api.create(&object("Namespace", "team-a"));
    rig.api.create(&object("Namespace", "team-b"));

    let quota = rig.api.create(&documented_quota());
    eventually("the quota's status", || rig.api.get(&quota)["status"]["used"].is_object());
    deploy_busy(&rig, "team-a", small("only"));
    rig.reaches(&[("only", full(17))]);
    assert_eq!(rig.function("only").annotation("limited-by"), "quota/borrowing");
    rig.api.dry_run(&pod("service", "2", "1Gi").in_namespace("team-a")).ok();
    rig.api.delete(&quota);

    let ten: Vec<_> = (0..10).map(|number| format!("f{number}")).collect();
    for name in &ten {
        deploy_busy(&rig, "team-b", small(name).annotated("weight", "100"));
    }
    let standings = |only, each_of_ten| {
        let mut all = vec![("only", full(only))];
        all.extend(ten.iter().map(|name| (name.as_str(), full(each_of_ten))));
        all
    };
    rig.settles(&standings(20, 2));

    rig.api.patch(&team_a, &json!({}).annotated("weight", "3"));
    rig.settles(&standings(30, 1));
}

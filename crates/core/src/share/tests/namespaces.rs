//! `--sharing=namespace`. A replica takes 1 CPU unless said otherwise.

use serde_json::{Value, json};

use super::scenarios::{busy, ceilings, fair, sized, wanting, with_policy};
use crate::{
    diagnostics::metadata::malformed_namespace_weight,
    plan::Sharing,
    testing::{Edit, Scene, global, node, pod, replicas},
};

fn of(namespace: &str, objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    objects.into_iter().map(|object| object.in_namespace(namespace)).collect()
}

fn shared(machine: Value, teams: &[Vec<Value>]) -> Scene {
    let mut scene = fair(&[machine], &[]).and(teams.concat());
    scene.settings.sharing = Sharing::Namespace;
    scene
}

/// Ten busy Functions of the highest weight in `many`, and one in `one`.
fn ten_and_one() -> Scene {
    let ten = (0..10).flat_map(|number| with_policy(busy(&format!("f{number}")), "weight", "100"));
    let roomy = node("n", "40").status(json!({"allocatable": {"memory": "64Gi"}}));
    shared(roomy, &[of("many", ten), of("one", busy("only"))])
}

fn weighted(namespace: &str, weight: &str) -> [Value; 1] {
    [global("Namespace", namespace).annotated("weight", weight)]
}

#[test]
fn more_functions_and_higher_weights_win_a_team_nothing() {
    assert_eq!(ceilings(&ten_and_one()), [2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 20]);
    let scene = ten_and_one().and(weighted("one", " 3 "));
    assert_eq!(ceilings(&scene), [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 30]);
}

#[test]
fn a_malformed_weight_counts_as_one_and_is_reported() {
    for weight in ["0", "101", "1,5", "", "-3"] {
        let mut scene = ten_and_one().and(weighted("one", weight));
        assert_eq!(ceilings(&scene)[10], 20);
        let finding = malformed_namespace_weight(&scene.decisions(), &"one".into()).unwrap();
        assert!(finding.message.contains(&format!("is '{weight}', which counts as 1")));
        assert_eq!(malformed_namespace_weight(&scene.decisions(), &"many".into()), None);
        scene.settings.sharing = Sharing::Fair;
        assert_eq!(malformed_namespace_weight(&scene.decisions(), &"one".into()), None);
    }
}

#[test]
fn a_teams_share_is_divided_by_its_functions_weights_and_demands() {
    let team = [with_policy(busy("a"), "weight", "3"), busy("b"), wanting("c", 2)].concat();
    let scene = shared(node("n", "20"), &[of("x", team), of("y", busy("d"))]);
    assert_eq!(ceilings(&scene), [6, 2, 2, 10]);
}

#[test]
fn what_a_team_does_not_want_goes_to_the_others() {
    let scene = shared(node("n", "20"), &[of("x", wanting("a", 3)), of("y", busy("b"))]);
    assert_eq!(ceilings(&scene), [10, 17]);
}

#[test]
fn a_teams_share_is_of_what_its_functions_take_together() {
    let machine = node("n", "32").status(json!({"allocatable": {"memory": "32Gi"}}));
    let opposites = [sized("a", "1500m", "512Mi"), sized("b", "500m", "1536Mi")].concat();
    let scene = shared(machine, &[of("x", opposites), of("y", sized("c", "1", "1Gi"))]);
    assert_eq!(ceilings(&scene), [8, 8, 16]);
}

#[test]
fn each_namespace_is_told_its_share_and_its_use() {
    let scene = ten_and_one().and(weighted("one", "3")).and(of("one", replicas("only", "n", 4)));
    let shares = scene.decisions().namespace_shares();
    let rows = shares.iter().map(|row| {
        (
            &*row.name,
            row.weight,
            row.share.replicas,
            row.share.percent,
            row.used.replicas,
            row.used.percent,
        )
    });
    assert_eq!(rows.collect::<Vec<_>>(), [("many", 1, 10, 25, 0, 0), ("one", 3, 30, 75, 4, 10)]);
}

#[test]
fn a_team_that_is_owed_its_share_claims_it_from_every_function_of_the_other() {
    let running = (0..10).flat_map(|number| replicas(&format!("f{number}"), "n", 4));
    let decisions = ten_and_one().and(of("many", running)).decisions();
    assert_eq!(decisions.claims().map(|claim| claim.victims().count()).collect::<Vec<_>>(), [20]);
    for report in &decisions.reports[..10] {
        assert_eq!(report.verdict.sizing().unwrap().ceiling.replicas, 2);
    }
}

/// `x` runs 4 and 4, and `y` 6. Nobody wants more.
#[test]
fn a_pods_victims_come_from_the_namespace_with_the_largest_share() {
    let running =
        |name, count| [wanting(name, count).to_vec(), replicas(name, "n", count as usize)].concat();
    let teams = [of("x", [running("a", 4), running("b", 4)].concat()), of("y", running("c", 6))];
    let victims = |scene: &Scene, cpu| {
        let decisions = scene.and([pod("service", cpu).unschedulable()]).decisions();
        let claim = decisions.claims().next().unwrap();
        let in_x = claim.victims().filter(|victim| victim.key.namespace == "x").count();
        (in_x, claim.victims().count() - in_x)
    };
    let mut scene = shared(node("n", "14"), &teams);
    assert_eq!(victims(&scene, "2"), (2, 0));
    assert_eq!(victims(&scene, "4"), (3, 1));
    assert_eq!(victims(&scene.and(weighted("x", "3")), "2"), (0, 2));
    scene.settings.sharing = Sharing::Fair;
    assert_eq!(victims(&scene, "2"), (0, 2));
}

//! Reviews as the API server makes them: `/mutate`, its patch, then `/validate`.

use proptest::prelude::*;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{FunctionReview, Route};
use crate::{
    admission::wire::Request,
    fission::annotation,
    plan::WriteTo,
    testing::{Edit, Scene, deployment, function, node, object, pod, replicas},
};

#[derive(Debug)]
struct Admitted {
    object: Value,
    warnings: Vec<String>,
}

impl Admitted {
    fn max_scale(&self) -> &Value {
        &self.object["spec"]["InvokeStrategy"]["ExecutionStrategy"]["MaxScale"]
    }

    fn annotation(&self, key: &str) -> &Value {
        &self.object["metadata"]["annotations"][key]
    }

    fn warns_of(&self, words: &str) -> bool {
        self.warnings.iter().any(|warning| warning.contains(words))
    }
}

fn room_for_8() -> Scene {
    Scene::of([node("a", "8"), object("Environment", "bare")])
}

fn hello(max_scale: impl Into<Value>) -> Value {
    function("hello").strategy(json!({"MaxScale": max_scale.into()}))
}

/// As Autofission left it when there was room for 6.
fn managed_at_6() -> Value {
    hello(6).annotated("calculated-maxscale", "6").annotated("previous-maxscale", "500")
}

fn admit(scene: &Scene, request: Value) -> Result<Admitted, String> {
    admit_with_watches(scene, request, false)
}

fn admit_with_watches(
    scene: &Scene,
    mut request: Value,
    watch_down: bool,
) -> Result<Admitted, String> {
    let decisions = scene.decisions();
    let mut warnings = Vec::new();
    request["uid"] = "uid".into();
    for route in [Route::Mutate, Route::Validate] {
        let body = json!({"request": request}).to_string();
        let parsed = Request::parse(body.as_bytes())?;
        let Some(review) = FunctionReview::of(&parsed, Some("itself"))? else { break };
        let environment = decisions.plans.environment_of(&review.new);
        let response =
            review.judge(route, &decisions, environment, watch_down).into_response(&review.new);
        if let Some(denial) = response.denial {
            return Err(denial);
        }
        assert!(route == Route::Mutate || response.patch.is_empty());
        json_patch::patch(&mut request["object"], &response.patch).unwrap();
        warnings.extend(response.warnings);
    }
    Ok(Admitted { object: request["object"].take(), warnings })
}

fn create(new: &Value) -> Result<Admitted, String> {
    admit(&room_for_8(), json!({"operation": "CREATE", "object": new}))
}

fn update_request(old: &Value, new: &Value) -> Value {
    json!({"operation": "UPDATE", "oldObject": old, "object": new})
}

fn update(old: &Value, new: &Value) -> Result<Admitted, String> {
    admit(&room_for_8(), update_request(old, new))
}

#[test]
fn where_ceilings_go_to_hpas_nothing_is_changed_and_refusals_and_warnings_stay() {
    let mut scene = room_for_8();
    scene.settings.write_to = WriteTo::Hpa;
    let create = |new: &Value| admit(&scene, json!({"operation": "CREATE", "object": new}));
    let update = |old: &Value, new: &Value| admit(&scene, update_request(old, new)).unwrap();
    for submitted in [hello(500), hello(Value::Null), hello(1)] {
        assert_eq!(create(&submitted).unwrap().object, submitted);
        assert_eq!(update(&managed_at_6(), &submitted).object, submitted);
    }
    assert_eq!(create(&hello(500)).unwrap().warnings, [""; 0]);
    assert!(create(&hello(1)).unwrap().warns_of("MaxScale 1 leaves nothing to manage"));
    assert!(create(&hello(Value::Null)).unwrap().warns_of("MaxScale is missing"));
    assert_eq!(update(&hello(1), &hello(1).annotated("weight", "2")).warnings, [""; 0]);
    assert!(create(&hello(500).annotated("weight", "0")).is_err());
    assert!(
        create(&hello(500).strategy(json!({"MinScale": 9}))).unwrap().warns_of("capacity of 8")
    );
}

#[test]
fn a_create_above_the_ceiling_is_clamped_and_its_value_recorded() {
    let admitted = create(&hello(500)).unwrap();
    assert_eq!(admitted.max_scale(), 8);
    assert_eq!(admitted.annotation(annotation::PREVIOUS), "500");
    assert_eq!(admitted.warnings, ["MaxScale 500 is lowered to 8, limited by cpu"]);
}

#[test]
fn a_create_within_the_ceiling_is_stored_as_it_was_sent() {
    let admitted = create(&hello(3)).unwrap();
    assert_eq!(admitted.object, hello(3));
    assert_eq!(admitted.warnings, [""; 0]);
}

#[test]
fn a_missing_max_scale_is_filled_in_on_a_function_without_annotations() {
    let bare = hello(Value::Null).with(json!({"metadata": {"annotations": null}}));
    let admitted = create(&bare.labelled(annotation::OPT_IN, "true")).unwrap();
    assert_eq!(admitted.max_scale(), 8);
    assert_eq!(admitted.annotation(annotation::CALCULATED), "8");
    assert_eq!(admitted.annotation(annotation::PREVIOUS), &Value::Null);
}

#[test]
fn a_denial_gives_every_cause() {
    let pooled = hello(1).strategy(json!({"ExecutorType": "poolmgr"})).annotated("weight", "0");
    let denial = create(&pooled).unwrap_err();
    assert!(denial.contains("--executortype") && denial.contains("weight"), "{denial}");
}

#[test]
fn unknown_capacity_admits_with_a_warning() {
    let request = json!({"operation": "CREATE", "object": hello(500)});
    let admitted = admit(&Scene::of([]), request).unwrap();
    assert_eq!(admitted.max_scale(), 500);
    assert!(admitted.warns_of("capacity is unknown"));
}

#[test]
fn applying_the_manifest_again_keeps_the_stored_value_and_annotations() {
    let admitted = update(&managed_at_6(), &hello(3)).unwrap();
    assert_eq!(admitted.object, managed_at_6().annotated("previous-maxscale", "3"));
    assert!(admitted.warns_of("MaxScale is Autofission's"));
}

#[test]
fn new_resources_are_given_a_new_ceiling() {
    let larger = managed_at_6().spec(json!({"resources": {"requests": {"cpu": "1990m"}}}));
    let admitted = update(&managed_at_6(), &larger).unwrap();
    assert_eq!(admitted.max_scale(), 4);
    assert_eq!(admitted.annotation(annotation::PREVIOUS), "500");
}

/// 20 replicas run, and a waiting Pod claims the room of 18.
fn with_a_passing_pod() -> Scene {
    Scene::of([node("a", "20"), pod("job", "18").unschedulable()]).and(replicas("hello", "a", 20))
}

fn managed_at(max_scale: u32) -> Value {
    let calculated = hello(max_scale).annotated("calculated-maxscale", &max_scale.to_string());
    calculated.annotated("limited-by", "memory")
}

#[test]
fn an_edit_ends_running_replicas_only_by_the_policys_own_bounds() {
    assert_eq!(with_a_passing_pod().sizing().ceiling.replicas, 2);
    for (old, key, value, stored, limit) in [
        (20, "weight", "2", 20, "cpu"),
        (30, "weight", "2", 20, "cpu"),
        (30, "min-free-cpu", "50%", 20, "cpu"),
        (30, "max-scale", "25", 20, "cpu"),
        (30, "max-scale", "12", 12, "max-scale"),
        // A cut is under way, and the edit neither deepens nor undoes it.
        (15, "weight", "2", 15, "memory"),
    ] {
        let request = update_request(&managed_at(old), &managed_at(old).annotated(key, value));
        let admitted = admit(&with_a_passing_pod(), request).unwrap();
        assert_eq!(admitted.max_scale(), stored, "{old} with {key}={value}");
        assert_eq!(admitted.annotation(annotation::CALCULATED), &json!(stored.to_string()));
        assert_eq!(admitted.annotation(annotation::LIMITED_BY), limit);
        let warning = format!("is lowered to {stored}, limited by {limit}");
        assert_eq!(admitted.warns_of(&warning), stored < old, "{admitted:?}");
    }
}

#[test]
fn opting_in_keeps_the_running_replicas_unless_the_user_asks_for_fewer() {
    let scene = with_a_passing_pod().and([hello(500).annotated("cluster-capacity", "false")]);
    let unmanaged = hello(500).annotated("cluster-capacity", "false");
    let opt_in = |new: &Value| admit(&scene, update_request(&unmanaged, new)).unwrap();

    let clamped = opt_in(&hello(500));
    assert_eq!(clamped.max_scale(), 20);
    assert_eq!(clamped.annotation(annotation::CALCULATED), "20");
    assert_eq!(clamped.annotation(annotation::PREVIOUS), "500");
    assert_eq!(opt_in(&hello(Value::Null)).max_scale(), 20);
    assert_eq!(opt_in(&hello(7)).object, hello(7));
}

#[test]
fn with_a_watch_down_an_edit_lowers_max_scale_only_by_the_policys_own_bounds() {
    let update = |old: &Value, new: &Value| {
        admit_with_watches(&room_for_8(), update_request(old, new), true).unwrap()
    };
    let edited = managed_at(30).annotated("weight", "2");
    assert_eq!(update(&managed_at(30), &edited).object, edited);

    let capped = update(&managed_at(30), &managed_at(30).annotated("max-scale", "12"));
    assert_eq!(capped.max_scale(), 12);
    assert_eq!(capped.annotation(annotation::CALCULATED), "12");
    assert_eq!(capped.annotation(annotation::LIMITED_BY), "max-scale");

    let unmanaged = hello(500).annotated("cluster-capacity", "false");
    assert_eq!(update(&unmanaged, &hello(500)).object, hello(500));
}

#[test]
fn a_soft_gate_advises_and_leaves_the_value() {
    let admitted = create(&hello(500).annotated("capacity-gate", "soft")).unwrap();
    assert_eq!(admitted.max_scale(), 500);
    assert!(admitted.warns_of("above the ceiling of 8"));
}

#[test]
fn going_from_soft_to_hard_records_the_users_value_even_if_it_equals_the_advice() {
    for max_scale in [3, 8, 500] {
        let soft = hello(max_scale).annotated("capacity-gate", "soft");
        let soft = soft.annotated("calculated-maxscale", "8");
        let admitted = update(&soft, &soft.clone().annotated("capacity-gate", "hard")).unwrap();
        assert_eq!(admitted.max_scale(), 8);
        assert_eq!(admitted.annotation(annotation::PREVIOUS), &json!(max_scale.to_string()));
    }
}

#[test]
fn an_invalid_function_may_change_but_not_get_worse() {
    let invalid = hello(1).spec(json!({"environment": {"name": "bare"}}));
    let changed = update(&invalid, &invalid.clone().labelled("team", "search")).unwrap();
    assert!(changed.warns_of("does not manage"));
    let worse = invalid.clone().annotated("weight", "0");
    assert!(update(&invalid, &worse).unwrap_err().contains("weight"));
}

#[test]
fn opting_out_and_terminating_are_never_blocked_or_changed() {
    let wrong = hello(500).annotated("weight", "0");
    let opted_out = wrong.clone().annotated("cluster-capacity", "false");
    let admitted = update(&managed_at_6(), &opted_out).unwrap();
    assert_eq!(admitted.object, opted_out);
    assert!(admitted.warns_of("no longer follows capacity"));

    let terminating = wrong.terminating();
    assert_eq!(update(&managed_at_6().terminating(), &terminating).unwrap().object, terminating);
    assert!(create(&terminating).is_err(), "the API server drops the timestamp of a create");
}

#[test]
fn an_own_write_needs_both_the_username_and_the_field_manager() {
    for (username, manager, stored) in
        [("itself", "autofission", 7), ("itself", "kubectl", 6), ("another", "autofission", 6)]
    {
        let writer =
            json!({"userInfo": {"username": username}, "options": {"fieldManager": manager}});
        let request = update_request(&managed_at_6(), &hello(7)).with(writer);
        assert_eq!(admit(&room_for_8(), request).unwrap().max_scale(), stored);
    }
}

#[test]
fn resources_are_said_to_drift_unless_new_code_will_roll_the_deployment() {
    let scene = room_for_8().and([deployment("hello", 1)]);
    let warns = |new: &Value| {
        let admitted = admit(&scene, update_request(&managed_at_6(), new)).unwrap();
        admitted.warns_of("resources differ")
    };
    let resized = managed_at_6().spec(json!({"resources": {"requests": {"cpu": "2"}}}));
    let with_code = resized.clone().spec(json!({"package": {"functionName": "new"}}));
    assert!(warns(&resized));
    assert!(!warns(&with_code));
    assert!(warns(&with_code.labelled("team", "search")), "the label stops the roll");
}

#[test]
fn with_tiers_a_missing_class_always_warns_and_a_grace_of_zero_only_on_opting_in() {
    let mut scene = room_for_8();
    scene.settings.tiers.surplus_class = Some("gone".into());
    let created = admit(&scene, json!({"operation": "CREATE", "object": hello(3)})).unwrap();
    assert!(created.warns_of("gone") && created.warns_of("grace period of 0"), "{created:?}");

    let unmanaged = hello(3).annotated("cluster-capacity", "false");
    let opted_in = admit(&scene, update_request(&unmanaged, &hello(3))).unwrap();
    assert!(opted_in.warns_of("grace period of 0"));

    let edited = update_request(&managed_at_6(), &managed_at_6().annotated("weight", "2"));
    let edited = admit(&scene, edited).unwrap();
    assert!(edited.warns_of("gone") && !edited.warns_of("grace period of 0"), "{edited:?}");
}

#[test]
fn a_stored_function_with_too_many_values_can_opt_out_but_none_can_grow_so_large() {
    let large = managed_at_6().spec(json!({"secrets": vec![json!({}); 50_000]}));
    let opted_out = large.clone().annotated("cluster-capacity", "false");
    assert_eq!(update(&large, &opted_out).unwrap().object, opted_out);
    assert!(update(&large, &managed_at_6()).is_ok());
    assert!(update(&managed_at_6(), &large).unwrap_err().contains("50000 values"));
    assert!(create(&large).unwrap_err().contains("50000 values"));
}

#[test]
fn an_edit_of_an_annotation_that_is_not_kept_is_still_the_users() {
    let with_last = |value: &str| {
        let mut function = managed_at_6();
        for number in 0..100 {
            function["metadata"]["annotations"][format!("note-{number:03}")] = "same".into();
        }
        function["metadata"]["annotations"]["note-099"] = value.into();
        function
    };
    for (value, by_user) in [("same", false), ("edited", true)] {
        let request =
            update_request(&with_last("same"), &with_last(value)).with(json!({"uid": "1"}));
        let body = json!({"request": request}).to_string();
        let review = FunctionReview::of(&Request::parse(body.as_bytes()).unwrap(), None);
        assert_eq!(review.unwrap().unwrap().is_by_user(), by_user);
    }
}

/// Without its indentation, so that damage falls on what matters.
fn recorded() -> Vec<u8> {
    let text = include_str!("../../../../../tests/fixtures/reviews/14-spec-apply-again.json");
    serde_json::from_str::<Value>(text).unwrap().to_string().into_bytes()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1024))]

    /// A plain JSON parser is the oracle.
    #[test]
    fn a_damaged_review_is_an_error_or_is_read_as_it_stands(
        start in any::<prop::sample::Index>(),
        inserted in r#"[\]\[{}",:0-9a-z\\]{0,4}"#,
        removed in prop_oneof![0..3_usize, 0..40_usize],
    ) {
        let mut body = recorded();
        let start = start.index(body.len());
        let end = body.len().min(start + removed);
        body.splice(start..end, inserted.bytes());

        let request = match Request::parse(&body) {
            Ok(request) => request,
            Err(message) => {
                prop_assert!(!message.contains(['"', '\n']), "{message}");
                prop_assert_ne!(body, recorded());
                return Ok(());
            }
        };
        prop_assert!(serde_json::from_slice::<IgnoredAny>(&body).is_ok(), "it is no JSON");
        // A number beyond any float is JSON, but no `Value`.
        let Ok(json) = serde_json::from_slice::<Value>(&body) else { return Ok(()) };
        let json = &json["request"];
        prop_assert_eq!(&json["uid"], &request.uid);

        let intact: Value = serde_json::from_slice(&recorded()).unwrap();
        let unharmed = |field: &str| json[field] == intact["request"][field];
        match FunctionReview::of(&request, None) {
            Ok(Some(review)) => {
                let name = json["object"]["metadata"]["name"].as_str().unwrap_or_default();
                prop_assert_eq!(&*review.new.key.name, name);
                prop_assert!(review.old.is_some() && json["oldObject"].is_object());
                if unharmed("object") && unharmed("oldObject") {
                    prop_assert!(review.is_by_user() && review.new.max_scale == Some(3));
                }
            }
            Ok(None) => prop_assert!(false, "an update went unreviewed"),
            Err(_) => prop_assert!(!["operation", "object", "oldObject"].into_iter().all(unharmed)),
        }
    }
}

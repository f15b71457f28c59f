//! A random replica, and Fission's objects that should lead to it.
//!
//! The Pod is chosen first. Each of its values is then put into one of Fission's layers, with
//! decoys in the layers that must lose. So the scheduler never gets a Pod that Autofission derived.

use serde_json::{Value, json};

use super::dice::Dice;
use super::rules::{self, HOSTNAME};
use test_support::{Object, bare_environment, container, executor, function, object};

pub struct Workload {
    /// The replica's.
    pub spec: Value,
    pub function: Value,
    /// The Environment, the executor and its patch.
    pub others: Vec<Value>,
    /// Whether a live Deployment has `spec`, while the objects above say something else.
    pub deployed: bool,
}

/// The main container's layers, from the weakest.
const ENVIRONMENT: usize = 0;
const FUNCTION: usize = 1;
const CONTAINER: usize = 2;
const PATCH: usize = 3;
const PODSPEC: usize = 4;

impl Workload {
    pub fn new(dice: &mut Dice, namespace: &str, all_ready: bool) -> Self {
        let deployed = dice.mixes("live Deployment", 20);
        let main = main_container(dice, deployed);
        let mut spec = placement(dice, all_ready);
        if !deployed && dice.mixes("malformed toleration", 2) {
            spec["tolerations"] = dice.pick(&[
                json!([{"key": "spot", "operator": "Exists", "value": "a"}]),
                json!([{"value": "a"}]),
                json!([{"key": "spot", "effect": "NoSchedule", "tolerationSeconds": 5}]),
                json!([{"key": "spot", "operator": "In"}]),
                json!([{"key": "spot", "effect": "noSchedule"}]),
            ]);
        }
        let (mut layers, mut patch, mut podspec) = scatter(dice, &main, &spec);

        let (fetcher, mut variables) = fetcher(dice);
        let mut containers = vec![main, fetcher];
        if dice.mixes("sidecar", 20) {
            let sidecar = dice.pick(&[container("agent", "250m", "64Mi"), bare("agent")]);
            let layer = if dice.chance(50) { &mut patch } else { &mut podspec };
            layer["containers"].as_array_mut().unwrap().push(sidecar.clone());
            containers.push(sidecar);
        }
        spec["containers"] = containers.into();
        if deployed {
            layers[FUNCTION] = json!({"requests": {"cpu": "70m", "memory": "70Mi"}});
            podspec["nodeSelector"] = json!({"pool": "edited"});
            if dice.mixes("Pod-level resources", 35) {
                spec["resources"] = dice.pick(&[
                    json!({"requests": {"memory": "1300Mi"}}),
                    json!({"limits": {"memory": "2200Mi"}}),
                    json!({"requests": {"cpu": "1900m"}, "limits": {"cpu": "3"}}),
                ]);
            }
        }

        let home = if dice.mixes("functionNamespace", 15) { "default" } else { namespace };
        variables.push(("FISSION_FUNCTION_NAMESPACE", namespace));
        // Fission's CRD demands the field, and an empty one keeps the Environment's name.
        let runtime_container = layers[CONTAINER].clone().with(json!({"name": ""}));
        let environment = bare_environment("python").in_namespace(home).with(json!({
            "metadata": {"labels": {"tier": "x", "app": "decoy"}},
            "spec": {
                "resources": layers[ENVIRONMENT],
                "runtime": {"container": runtime_container, "podspec": podspec},
            },
        }));
        let function = function("hello", "python").in_namespace(home).with(json!({
            "metadata": {"labels": {"app": "fn"}},
            "spec": {
                "environment": {"namespace": home},
                "resources": layers[FUNCTION],
                "podspec": {"containers": [], "nodeSelector": {"pool": "unused"}},
            },
        }));
        let volumes = json!([{"name": "patch", "configMap": {"name": "runtime-podspec-patch"}}]);
        let others = vec![
            environment,
            executor(&variables)
                .with(json!({"spec": {"template": {"spec": {"volumes": volumes}}}})),
            object("ConfigMap", "runtime-podspec-patch")
                .in_namespace("fission")
                .with(json!({"data": {"runtime-podspec-patch.yaml": patch.to_string()}})),
        ];
        Self { spec, function, others, deployed }
    }
}

fn bare(name: &str) -> Value {
    json!({"name": name, "image": "example.test/app:1"})
}

/// `valid` because the API server stores no Deployment whose request is above its limit.
fn main_container(dice: &mut Dice, valid: bool) -> Value {
    let mut main = bare("python");
    let sizes = [
        ("cpu", dice.pick(&["240m", "323m", "490m", "0.4905", "740m", "990m"]), "1500m"),
        ("memory", dice.pick(&["112Mi", "240Mi", "484M", "496Mi"]), "1Gi"),
    ];
    for (resource, size, limit) in sizes {
        let resources = &mut main["resources"];
        if dice.mixes("limit as request", 15) {
            resources["limits"][resource] = size.into();
            continue;
        }
        resources["requests"][resource] = size.into();
        if !valid && dice.mixes("request above limit", 1) {
            resources["limits"][resource] = "100m".into();
        } else if dice.chance(40) {
            resources["limits"][resource] = limit.into();
        }
    }
    let extras = [
        ("GPU", "example.test/gpu", "1"),
        ("huge pages", "hugepages-2Mi", "4Mi"),
        ("ephemeral storage", "ephemeral-storage", "1Gi"),
    ];
    for (feature, resource, size) in extras {
        if dice.mixes(feature, 10) {
            main["resources"]["limits"][resource] = size.into();
        }
    }
    if dice.mixes("host port", 10) {
        main["ports"] = rules::host_port(dice);
    }
    main
}

fn fetcher(dice: &mut Dice) -> (Value, Vec<(&'static str, &'static str)>) {
    let (cpu, memory) = dice.pick(&[("10m", "16Mi"), ("10m", "16Mi"), ("110m", "128Mi")]);
    let mut fetcher = container("fetcher", cpu, memory);
    let mut variables = vec![("FETCHER_MINCPU", cpu), ("FETCHER_MINMEM", memory)];
    if dice.chance(60) {
        fetcher["resources"]["limits"] = json!({"cpu": "200m", "memory": "128Mi"});
        variables.extend([("FETCHER_MAXCPU", "200m"), ("FETCHER_MAXMEM", "128Mi")]);
    }
    (fetcher, variables)
}

/// The Pod's spec, but for its regular containers.
fn placement(dice: &mut Dice, all_ready: bool) -> Value {
    let mut spec = json!({});
    if dice.mixes("node selector", 15) {
        spec["nodeSelector"] = rules::node_selector(dice);
    }
    if dice.mixes("tolerations", 45) {
        spec["tolerations"] = rules::tolerations(dice, all_ready).into();
    }
    if dice.mixes("node affinity", 20) {
        spec["affinity"]["nodeAffinity"] = rules::node_affinity(dice);
    }
    if dice.mixes("Pod affinity", 18) {
        let apps = dice.pick(&[&["fn"][..], &["fn"], &["fn"], &["db"], &["fn", "db", "web"]]);
        let keys = [HOSTNAME, "zone", "zone", "rack"];
        spec["affinity"]["podAffinity"] = rules::pod_terms(dice, apps, &keys);
    }
    if dice.mixes("Pod anti-affinity", 25) {
        spec["affinity"]["podAntiAffinity"] =
            rules::anti_affinity(dice, &["fn", "fn", "db", "web"]);
    }
    if dice.mixes("init containers", 12) {
        let sidecar = container("proxy", "250m", "32Mi").with(json!({"restartPolicy": "Always"}));
        let init = dice.pick(&[container("warm", "900m", "64Mi"), bare("warm")]);
        spec["initContainers"] = dice.pick(&[json!([sidecar, init]), json!([init, sidecar])]);
    }
    if dice.mixes("RuntimeClass", 15) {
        let missing = dice.mixes("missing class", 5);
        spec["runtimeClassName"] =
            if missing { "missing" } else { dice.pick(&["heavy", "fenced"]) }.into();
    }
    if dice.mixes("PriorityClass", 60) {
        let missing = dice.mixes("missing class", 2);
        spec["priorityClassName"] =
            if missing { "missing" } else { dice.pick(&["low", "low", "high"]) }.into();
    }
    spec
}

/// Gives the main container's layers, the executor's patch and the Environment's podspec.
fn scatter(dice: &mut Dice, main: &Value, spec: &Value) -> ([Value; 5], Value, Value) {
    let mut layers = [(); 5].map(|()| json!({}));
    for (side, values) in main["resources"].as_object().unwrap() {
        for (resource, value) in values.as_object().unwrap() {
            let compute = matches!(&**resource, "cpu" | "memory");
            let usual = if compute { FUNCTION } else { ENVIRONMENT };
            let winner = dice.pick(&[ENVIRONMENT, usual, CONTAINER, PATCH, PODSPEC]);
            for layer in &mut layers[..winner] {
                if dice.chance(40) {
                    layer[side][resource] = dice.pick(&["0", "7", "30m"]).into();
                }
            }
            layers[winner][side][resource] = value.clone();
            if winner == ENVIRONMENT && dice.chance(50) {
                layers[FUNCTION][side][resource] = if compute { "0" } else { "7" }.into();
            }
        }
    }
    layers[CONTAINER] = json!({"resources": layers[CONTAINER], "ports": main["ports"]});
    let with_resources =
        |resources: &Value| json!({"containers": [{"name": "python", "resources": resources}]});
    let mut patch = with_resources(&layers[PATCH]);
    let mut podspec = with_resources(&layers[PODSPEC]);

    for (field, value) in spec.as_object().unwrap() {
        let decoy = match &**field {
            "affinity" => json!({"nodeAffinity": rules::node_affinity(dice)}),
            "runtimeClassName" | "priorityClassName" => json!("decoy"),
            _ => Value::Null,
        };
        (patch[field], podspec[field]) = match (&**field, value) {
            ("tolerations", Value::Array(all)) => (all[..1].into(), all[1..].into()),
            ("nodeSelector", Value::Object(selector)) if dice.chance(50) => {
                (value.clone(), selector.keys().map(|key| (key, "decoy")).collect())
            }
            _ => {
                if dice.chance(30) {
                    (value.clone(), Value::Null)
                } else {
                    (decoy, value.clone())
                }
            }
        };
    }
    if dice.mixes("dropped fields", 15) {
        let spread =
            json!({"maxSkew": 1, "topologyKey": "none", "whenUnsatisfiable": "DoNotSchedule"});
        podspec["topologySpreadConstraints"] = json!([spread]);
        podspec["overhead"] = json!({"cpu": "1"});
        podspec["resources"] = json!({"requests": {"cpu": "3"}});
    }
    (layers, patch, podspec)
}

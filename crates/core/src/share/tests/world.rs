//! Generated clusters in plain numbers, and the objects that describe them.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    decide::{Decisions, Report, Sizing},
    plan::Sharing,
    reclaim::ClaimHistory,
    testing::{self, Edit, HOSTNAME, Scene},
};

/// Millicores, MiB and Pod slots.
pub type Size = [i64; 3];
/// Replicas, by node and then by Function.
pub type Packing = Vec<Vec<u32>>;

#[derive(Debug, Clone)]
pub struct World {
    pub machines: Vec<Machine>,
    pub tenants: Vec<Tenant>,
    /// The millicores and Pods that the namespace `limited` may have.
    pub quota: (i64, i64),
    /// That of the namespace `limited`.
    pub namespace_weight: u32,
    pub running: Packing,
}

#[derive(Debug, Clone)]
pub struct Machine {
    /// What a service leaves free.
    pub free: Size,
    pub pool: u8,
    pub zone: u8,
    pub cordoned: bool,
}

#[derive(Debug, Clone)]
pub struct Tenant {
    pub size: Size,
    pub weight: u32,
    pub pool: Option<u8>,
    pub limited: bool,
    pub min_scale: u32,
    pub cap: Option<u32>,
    pub min_free_cpu: i64,
    pub port: bool,
    pub team: u8,
    /// The team that it avoids, and whether in the whole zone.
    pub shuns: Option<(u8, bool)>,
    pub replicas: u32,
    pub max_scale: u32,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn one_in<T>(rng: &mut Rng, odds: u8, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u8(..odds) == 0).then(|| make(rng))
}

impl Tenant {
    pub fn generate(rng: &mut Rng) -> Self {
        let min_scale = one_in(rng, 4, |rng| rng.u32(1..4)).unwrap_or(0);
        let idle = one_in(rng, 4, |rng| rng.u32(min_scale..4));
        Self {
            size: [pick(rng, &[500, 750, 1000, 2000]), pick(rng, &[256, 1024, 1536, 3072]), 1],
            weight: pick(rng, &[1, 1, 1, 2, 3, 10]),
            pool: one_in(rng, 3, |rng| rng.u8(..2)),
            limited: rng.u8(..3) == 0,
            min_scale,
            cap: one_in(rng, 5, |rng| rng.u32(3..8)),
            min_free_cpu: one_in(rng, 6, |rng| pick(rng, &[400, 1000])).unwrap_or(0),
            port: rng.u8(..8) == 0,
            team: rng.u8(..3),
            shuns: one_in(rng, 6, |rng| (rng.u8(..3), rng.u8(..3) == 0)),
            replicas: idle.unwrap_or(50),
            max_scale: 50,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.replicas >= self.max_scale
    }

    pub fn floor(&self) -> u32 {
        self.min_scale.max(1)
    }

    fn namespace(&self) -> &str {
        if self.limited { "limited" } else { "default" }
    }

    fn template(&self, name: &str) -> Value {
        let [cpu, memory, _] = self.size;
        let requests = json!({"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi")});
        let ports = Vec::from_iter(self.port.then(|| json!({"hostPort": 80})));
        let terms = Vec::from_iter(self.shuns.map(|(team, zonal)| {
            json!({
                "labelSelector": {"matchLabels": {"team": team.to_string()}},
                "namespaceSelector": {},
                "topologyKey": if zonal { "zone" } else { HOSTNAME },
            })
        }));
        let shunning = json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
        let container =
            json!({"name": "python", "resources": {"requests": requests}, "ports": ports});
        let template = json!({}).labelled("functionUid", name);
        template.labelled("team", &self.team.to_string()).spec(json!({
            "containers": [container],
            "nodeSelector": self.pool.map(|pool| json!({"pool": pool.to_string()})),
            "affinity": {"podAntiAffinity": shunning},
        }))
    }

    fn objects(&self, name: &str) -> [Value; 2] {
        let mut function = testing::function(name)
            .strategy(json!({"MinScale": self.min_scale, "MaxScale": self.max_scale}))
            .annotated("weight", &self.weight.to_string())
            .annotated("min-free-cpu", &format!("{}m", self.min_free_cpu));
        if let Some(cap) = self.cap {
            function = function.annotated("max-scale", &cap.to_string());
        }
        let deployment =
            testing::deployment(name, self.replicas).spec(json!({"template": self.template(name)}));
        [function, deployment].map(|object| object.in_namespace(self.namespace()))
    }
}

impl Machine {
    fn generate(rng: &mut Rng) -> Self {
        let cpu = pick(rng, &[1500, 2000, 3300, 4000]);
        let memory = pick(rng, &[4096, 6000, 8192]);
        Self {
            free: [cpu, memory, pick(rng, &[3, 110, 110, 110])],
            pool: rng.u8(..2),
            zone: rng.u8(..3),
            cordoned: rng.u8(..6) == 0,
        }
    }

    fn objects(&self, name: &str) -> [Value; 2] {
        let [cpu, memory, pods] = self.free;
        let cpu = format!("{}m", cpu + 700);
        let memory = format!("{memory}Mi");
        let node = testing::node(name, &cpu)
            .status(json!({"allocatable": {"memory": memory, "pods": pods + 1}}))
            .spec(json!({"unschedulable": self.cordoned}))
            .labelled("pool", &self.pool.to_string())
            .labelled("zone", &self.zone.to_string());
        [node, testing::pod(&format!("service-{name}"), "700m").on(name)]
    }
}

impl World {
    /// Small enough to try every packing.
    pub fn small(rng: &mut Rng) -> Self {
        let machines = rng.usize(1..=4);
        let tenants = rng.usize(2..=4);
        Self::generate(rng, machines, tenants)
    }

    /// No replica runs yet.
    pub fn generate(rng: &mut Rng, nodes: usize, functions: usize) -> Self {
        let mut machines: Vec<_> = (0..nodes).map(|_| Machine::generate(rng)).collect();
        machines[0].cordoned = false;
        let scale = i64::try_from(nodes).unwrap();
        Self {
            machines,
            tenants: (0..functions).map(|_| Tenant::generate(rng)).collect(),
            quota: (rng.i64(500..2000) * scale, rng.i64(1..4) * scale),
            namespace_weight: 1,
            running: vec![vec![0; functions]; nodes],
        }
    }

    pub fn objects(&self) -> Vec<Value> {
        let hard = json!({"requests.cpu": format!("{}m", self.quota.0), "pods": self.quota.1});
        let quota = testing::object("ResourceQuota", "cap").in_namespace("limited");
        let quota = quota.spec(json!({"hard": hard})).status(json!({"hard": hard}));
        let namespace = testing::global("Namespace", "limited")
            .annotated("weight", &self.namespace_weight.to_string());
        let mut objects = vec![testing::environment(), quota, namespace];
        for (index, tenant) in self.tenants.iter().enumerate() {
            objects.extend(tenant.objects(&name(index)));
        }
        for (node, machine) in self.machines.iter().enumerate() {
            let host = format!("node-{node:04}");
            objects.extend(machine.objects(&host));
            for (index, tenant) in self.tenants.iter().enumerate() {
                objects.extend((0..self.running[node][index]).map(|number| {
                    let pod = testing::object("Pod", &format!("{index}-{node}-{number}"));
                    pod.with(tenant.template(&name(index)))
                        .in_namespace(tenant.namespace())
                        .on(&host)
                }));
            }
        }
        objects
    }

    /// By Function.
    pub fn sizings(&self, sharing: Sharing) -> Vec<Sizing> {
        sizings(self.objects(), sharing)
    }

    /// By Function, as its share alone would set them.
    pub fn ceilings(&self, sharing: Sharing) -> Vec<u32> {
        let decisions = scene(self.objects(), sharing).decisions();
        let cluster = &decisions.cluster;
        let fair_share = decisions.shares.as_ref().unwrap();
        let each = by_name(&decisions).into_iter().map(|Report { plan, verdict, .. }| {
            let replica = cluster.replica_info(&plan, plan.replica.as_ref().unwrap());
            let capacity = verdict.sizing().unwrap().capacity;
            let share = fair_share
                .share(cluster, &ClaimHistory::default(), &plan, &replica, capacity)
                .unwrap();
            plan.policy.bound(&plan.function, share.count)
        });
        each.collect()
    }

    pub fn held(&self, tenant: usize) -> u32 {
        self.running.iter().map(|node| node[tenant]).sum()
    }
}

fn name(tenant: usize) -> String {
    format!("function-{tenant:04}")
}

pub fn scene(objects: impl IntoIterator<Item = Value>, sharing: Sharing) -> Scene {
    let mut scene = Scene::default().and(objects);
    scene.settings.sharing = sharing;
    scene
}

fn by_name(decisions: &Decisions) -> Vec<Report> {
    let mut reports = decisions.reports.to_vec();
    reports.sort_by_key(|report| report.plan.function.key.name.to_string());
    reports
}

/// In the order of the Functions' names.
pub fn sizings(objects: Vec<Value>, sharing: Sharing) -> Vec<Sizing> {
    let reports = by_name(&scene(objects, sharing).decisions());
    let sizings: Vec<_> = reports.iter().map(|r| r.verdict.sizing().unwrap().clone()).collect();
    assert_eq!(sizings.iter().find_map(|sizing| sizing.rejection.as_ref()), None);
    sizings
}

//! A seeded cluster and what happens to it, as plain data.
//!
//! The closed-loop simulation runs a scenario, and a real control plane can replay the same one.

use std::ops::{Add, Range, Sub};

use fastrand::Rng;
use serde_json::{Value, json};

pub const NAMESPACES: [&str; 2] = ["red", "blue"];
/// The demand of a Function that wants every replica that it may have.
pub const BUSY: u32 = u32::MAX;
pub const HOST_LABEL: &str = "kubernetes.io/hostname";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

#[derive(Debug, Clone)]
pub struct Scenario {
    /// Whether the Pod webhook gives replicas a tier.
    pub tiers: bool,
    /// Whether Fission puts its Pods in the runtime class.
    pub runtime_class: bool,
    pub fair_sharing: bool,
    /// Seconds between two of the HPA's decisions.
    pub hpa_period: u64,
    pub nodes: Vec<NodeSpec>,
    pub quotas: Vec<QuotaSpec>,
    pub functions: Vec<FunctionSpec>,
    pub arrivals: Vec<Arrival>,
}

/// Millicores and MiB.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Size {
    pub cpu: i64,
    pub memory: i64,
}

#[derive(Debug, Clone)]
pub struct NodeSpec {
    pub name: String,
    pub zone: &'static str,
    pub size: Size,
}

/// At most one for each namespace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QuotaSpec {
    pub namespace: &'static str,
    pub item: QuotaItem,
    pub hard: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QuotaItem {
    Pods,
    /// In millicores.
    Cpu,
}

/// What the Pods of a Function or a service are like.
#[derive(Debug, Clone)]
pub struct PodTemplate {
    pub name: String,
    pub namespace: &'static str,
    /// A Function's includes the fetcher.
    pub size: Size,
    pub grace_seconds: u64,
    /// A label that its node must have, and the value.
    pub node_selector: Option<(&'static str, String)>,
    /// A topology label, and the Function whose Pods may not be in the same domain.
    pub anti_affinity: Option<(&'static str, String)>,
}

#[derive(Debug, Clone)]
pub struct FunctionSpec {
    pub template: PodTemplate,
    /// Whether it has opted in. Otherwise its `MaxScale` stays max(1, `MinScale`).
    pub managed: bool,
    pub min_scale: u32,
}

/// A Deployment that has nothing to do with Fission.
#[derive(Debug, Clone)]
pub struct ServiceSpec {
    pub template: PodTemplate,
    pub class: Class,
    pub replicas: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Class {
    /// Empty for a Pod that names none.
    pub name: &'static str,
    pub priority: i32,
    pub preempts: bool,
}

#[derive(Debug, Clone)]
pub struct Arrival {
    /// Seconds after the one before. `None` waits until the cluster has come to rest.
    pub after: Option<u64>,
    pub change: Change,
}

/// Functions, services and nodes go by name.
#[derive(Debug, Clone)]
pub enum Change {
    /// The replicas that a Function's requests would keep busy. From 0 it is a cold start.
    Demand(String, u32),
    UpdateCode(String),
    AddService(ServiceSpec),
    ScaleService(String, u32),
    SetQuota(QuotaSpec),
    AddNode(NodeSpec),
    Cordon(String),
    /// Its Pods go with it.
    RemoveNode(String),
}

impl Size {
    pub const fn new(cpu: i64, memory: i64) -> Self {
        Self { cpu, memory }
    }

    pub fn fits_in(self, room: Self) -> bool {
        self.cpu <= room.cpu && self.memory <= room.memory
    }

    /// As in `requests` or `allocatable`.
    pub fn resources(self) -> Value {
        json!({"cpu": format!("{}m", self.cpu), "memory": format!("{}Mi", self.memory)})
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.cpu + other.cpu, self.memory + other.memory)
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.cpu - other.cpu, self.memory - other.memory)
    }
}

impl NodeSpec {
    pub fn label(&self, key: &str) -> &str {
        if key == ZONE_LABEL { self.zone } else { &self.name }
    }
}

impl QuotaSpec {
    pub fn cost(&self, size: Size) -> i64 {
        match self.item {
            QuotaItem::Pods => 1,
            QuotaItem::Cpu => size.cpu,
        }
    }

    /// As in `hard` or `used`.
    pub fn resources(&self, amount: i64) -> Value {
        match self.item {
            QuotaItem::Pods => json!({"pods": amount.to_string()}),
            QuotaItem::Cpu => json!({"requests.cpu": format!("{amount}m")}),
        }
    }
}

impl PodTemplate {
    /// The fields of a Pod's spec that say where it may go.
    pub fn placement(&self) -> Value {
        let mut spec = json!({});
        if let Some((label, value)) = &self.node_selector {
            spec["nodeSelector"] = json!({*label: value});
        }
        if let Some((label, function)) = &self.anti_affinity {
            let term = json!({
                "topologyKey": label,
                "namespaces": NAMESPACES,
                "labelSelector": {"matchLabels": {"functionName": function}},
            });
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
            spec["affinity"] = json!({"podAntiAffinity": required});
        }
        spec
    }
}

impl FunctionSpec {
    /// What Fission adds to the main container.
    pub const FETCHER: Size = Size::new(10, 16);

    pub fn floor(&self) -> u32 {
        self.min_scale.max(1)
    }
}

impl Class {
    pub const NONE: Self = Self { name: "", priority: 0, preempts: true };
    pub const PATIENT: Self = Self { name: "patient", priority: 0, preempts: false };
    pub const URGENT: Self = Self { name: "urgent", priority: 100, preempts: true };
    /// Below the surplus class.
    pub const BATCH: Self = Self { name: "batch", priority: -20, preempts: false };
    /// Those that services name.
    pub const OF_SERVICES: [Self; 3] = [Self::PATIENT, Self::URGENT, Self::BATCH];
}

/// The seeds that a variable names, as in `0..1000`.
pub fn seeds(variable: &str, default: Range<u64>) -> Range<u64> {
    let text = std::env::var(variable).unwrap_or_default();
    if text.is_empty() {
        return default;
    }
    let parse = |(first, end): (&str, &str)| Some(first.parse().ok()?..end.parse().ok()?);
    match text.split_once("..").and_then(parse) {
        Some(seeds) if !seeds.is_empty() => seeds,
        _ => panic!("{variable} must be a range such as 0..1000"),
    }
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let scenario = Self {
            tiers: rng.bool(),
            runtime_class: rng.u8(..3) == 0,
            fair_sharing: rng.u8(..3) == 0,
            hpa_period: [1, 5, 15][rng.usize(..3)],
            nodes: Vec::new(),
            quotas: Vec::new(),
            functions: Vec::new(),
            arrivals: Vec::new(),
        };
        Generator { rng, scenario, nodes: Vec::new(), nodes_made: 0, services: Vec::new() }.run()
    }
}

struct Generator {
    rng: Rng,
    scenario: Scenario,
    /// The names of those that exist and are not cordoned, after the arrivals so far.
    nodes: Vec<String>,
    nodes_made: usize,
    services: Vec<String>,
}

impl Generator {
    fn run(mut self) -> Scenario {
        for _ in 0..self.rng.u8(1..=3) {
            let node = self.node();
            self.scenario.nodes.push(node);
        }
        if self.one_in(3) {
            let quota = self.quota();
            self.scenario.quotas.push(quota);
        }
        for index in 0..self.rng.usize(2..=4) {
            let function = self.function(index);
            if function.managed && (index == 0 || self.rng.bool()) {
                let change = Change::Demand(function.template.name.clone(), BUSY);
                let after = Some(self.rng.u64(..20));
                self.scenario.arrivals.push(Arrival { after, change });
            }
            self.scenario.functions.push(function);
        }
        for index in 0..self.rng.u8(3..=6) {
            let overlaps = index > 0 && self.one_in(3);
            let after = overlaps.then(|| self.pick(&[0, 0, 3, 10, 20, 40]));
            let change = self.change();
            self.scenario.arrivals.push(Arrival { after, change });
        }
        self.scenario
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn function_name(&mut self) -> String {
        let index = self.rng.usize(..self.scenario.functions.len());
        self.scenario.functions[index].template.name.clone()
    }

    fn namespace(&mut self) -> &'static str {
        NAMESPACES[usize::from(self.one_in(4))]
    }

    fn node(&mut self) -> NodeSpec {
        let name = format!("n{}", self.nodes_made);
        self.nodes_made += 1;
        self.nodes.push(name.clone());
        let size = Size::new(self.pick(&[2000, 3000, 4000]), self.pick(&[3072, 4096, 8192]));
        NodeSpec { name, zone: self.pick(&["east", "west"]), size }
    }

    fn quota(&mut self) -> QuotaSpec {
        let namespace = NAMESPACES[0];
        if self.rng.bool() {
            QuotaSpec { namespace, item: QuotaItem::Pods, hard: self.rng.i64(3..=8) }
        } else {
            QuotaSpec { namespace, item: QuotaItem::Cpu, hard: 500 * self.rng.i64(4..=12) }
        }
    }

    fn node_selector(&mut self) -> (&'static str, String) {
        if self.rng.bool() {
            (HOST_LABEL, self.pick(&self.nodes.clone()))
        } else {
            (ZONE_LABEL, self.pick(&["east", "west"]).to_owned())
        }
    }

    fn function(&mut self, index: usize) -> FunctionSpec {
        let (cpu, memory) =
            self.pick(&[(500, 256), (500, 256), (1000, 256), (500, 1024), (750, 768), (1500, 512)]);
        let template = PodTemplate {
            name: format!("f{index}"),
            namespace: self.namespace(),
            size: Size::new(cpu, memory),
            grace_seconds: self.pick(&[0, 0, 5, 20]),
            node_selector: self.one_in(8).then(|| self.node_selector()),
            anti_affinity: None,
        };
        let managed = index == 0 || !self.one_in(5);
        FunctionSpec { template, managed, min_scale: self.pick(&[0, 0, 0, 1, 2]) }
    }

    fn service(&mut self) -> ServiceSpec {
        let name = format!("s{}", self.services.len());
        self.services.push(name.clone());
        let size = Size::new(
            self.pick(&[100, 500, 1000, 1500, 2000, 3000]),
            self.pick(&[64, 64, 512, 2048]),
        );
        let template = PodTemplate {
            name,
            namespace: self.namespace(),
            size,
            grace_seconds: self.pick(&[0, 5]),
            node_selector: self.one_in(3).then(|| self.node_selector()),
            anti_affinity: self
                .one_in(6)
                .then(|| (self.pick(&[HOST_LABEL, ZONE_LABEL]), self.function_name())),
        };
        let class = match self.rng.u8(..10) {
            0..5 => Class::PATIENT,
            5..8 => Class::NONE,
            8 => Class::URGENT,
            _ => Class::BATCH,
        };
        ServiceSpec { template, class, replicas: self.pick(&[1, 1, 1, 2]) }
    }

    fn change(&mut self) -> Change {
        match self.rng.u8(..20) {
            0..5 => Change::Demand(self.function_name(), self.pick(&[0, 1, 1, 3, BUSY, BUSY])),
            5..8 => Change::UpdateCode(self.function_name()),
            8 | 9 if !self.services.is_empty() => {
                Change::ScaleService(self.pick(&self.services.clone()), self.pick(&[0, 0, 2, 3]))
            }
            10 => Change::SetQuota(self.quota()),
            11 => Change::AddNode(self.node()),
            12 | 13 if self.nodes.len() > 1 => {
                let node = self.nodes.remove(self.rng.usize(..self.nodes.len()));
                if self.rng.bool() { Change::Cordon(node) } else { Change::RemoveNode(node) }
            }
            _ => Change::AddService(self.service()),
        }
    }
}

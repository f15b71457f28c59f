//! Makes each Function's plan.

use std::sync::Arc;

use super::{
    CannotGiveWay,
    function_plan::Plan,
    settings::{Settings, WriteTo},
    tiers::{ReplicaTiers, TierProblem},
    unknown::Unknown,
};
use crate::{
    drain::{self, NoDrain},
    fission::{
        Defaults, DerivedTemplate, EXECUTOR, Environment, FissionSettings, Function, Origin,
        Origins, Owner, Owners, PATCH_CONFIG_MAP, Policy, Refusal, Replica, derive, excerpt,
    },
    ledger::{Catalog, Kind, Snapshot},
    model::{
        CPU, Deployment, HashMap, Key, LabelSelector, Labels, MEMORY, Name, Port, PriorityClass,
        Quantity, Shared, TIER_LABEL, Template, Tier,
    },
    scheduling::FunctionPods,
};

/// The plans of all opted-in Functions.
pub struct Plans {
    pub settings: Arc<Settings>,
    pub catalog: Arc<Catalog>,
    pub fission: FissionSettings,
    /// Sorted by key.
    pub all: Vec<Arc<Plan>>,
    pub managed: Owners,
    pub surplus_priority: Option<i32>,
    /// The positions in `all` of the managed Functions, by uid.
    managed_positions: HashMap<Name, usize>,
    deployments: HashMap<Owner, Arc<Deployment>>,
    system_classes: [PriorityClass; 2],
}

impl Plans {
    pub fn of(
        snapshot: &Snapshot,
        settings: &Arc<Settings>,
        earlier: Option<&Arc<Self>>,
    ) -> Arc<Self> {
        match earlier {
            Some(earlier) if Arc::ptr_eq(&earlier.catalog, &snapshot.catalog) => earlier.clone(),
            _ => Arc::new(Self::new(
                snapshot.catalog.clone(),
                settings.clone(),
                earlier.map(Arc::as_ref),
            )),
        }
    }

    /// Plans of `earlier` are kept where nothing that they came from has changed.
    pub fn new(catalog: Arc<Catalog>, settings: Arc<Settings>, earlier: Option<&Self>) -> Self {
        let key_of = |name| Key::new(&settings.fission_namespace, name);
        let executor = catalog.executors.get(&key_of(EXECUTOR)).map(Arc::as_ref);
        let patch = catalog.config_maps.get(&key_of(PATCH_CONFIG_MAP)).map(Arc::as_ref);
        let classes = &catalog.priority_classes;
        let surplus_class = settings.tiers.surplus_class.as_ref();
        let surplus_class = surplus_class.and_then(|name| classes.get(&Key::new("", name)));
        let mut plans = Self {
            surplus_priority: surplus_class.map(|class| class.value),
            managed_positions: HashMap::default(),
            fission: FissionSettings::new(executor, patch, &settings.overrides),
            deployments: deployments_by_owner(&catalog),
            system_classes: PriorityClass::built_in(),
            all: Vec::new(),
            managed: Owners::default(),
            settings,
            catalog,
        };
        let earlier = earlier.filter(|earlier| earlier.catalog.same_defaults(&plans.catalog));
        let mut all = Vec::new();
        for function in plans.catalog.functions.iter() {
            if function.terminating || !plans.settings.opt_in.includes(function) {
                continue;
            }
            let environment = plans.environment_of(function);
            let plan = match earlier.and_then(|earlier| earlier.get(&function.key)) {
                Some(plan) if plans.is_current(plan, function, environment.as_ref()) => {
                    plan.clone()
                }
                _ => Arc::new(plans.plan(function.clone(), environment)),
            };
            all.push(plan);
        }
        plans.all = all;
        let enforced = plans.all.iter().enumerate().filter(|(_, plan)| plan.is_enforced());
        plans.managed = enforced.clone().map(|(_, plan)| plan.owner.clone()).collect();
        plans.managed_positions =
            enforced.map(|(position, plan)| (plan.owner.uid.clone(), position)).collect();
        plans
    }

    pub fn managed_plan(&self, owner: &Owner) -> Option<&Plan> {
        let plan = &self.all[*self.managed_positions.get(&owner.uid)?];
        (plan.owner == *owner).then_some(plan)
    }

    pub(crate) fn surplus_node_selector(&self, plan: &Plan) -> Option<&Shared<LabelSelector>> {
        plan.tiers.as_ref()?;
        self.settings.tiers.surplus_node_selector.as_ref()
    }

    /// For `--runtime-priority-class`.
    pub(crate) fn check_class(&self, plan: &Plan, pods: &FunctionPods) -> Result<(), Unknown> {
        let Some(wanted) = &self.settings.runtime_priority_class else { return Ok(()) };
        for pod in pods.iter() {
            let class = &pod.info.usage.priority_class;
            let is_tiered = plan.tier_of(pod).is_some() || self.settings.tiers.is_own_class(class);
            if !pod.terminating && class != wanted && !is_tiered {
                let found = if class.is_empty() { "no class" } else { class }.to_owned();
                return Err(Unknown::PriorityClass { wanted: wanted.clone(), found });
            }
        }
        Ok(())
    }

    fn is_current(
        &self,
        plan: &Plan,
        function: &Arc<Function>,
        environment: Option<&Arc<Environment>>,
    ) -> bool {
        plan.function == *function
            && plan.environment.as_ref() == environment
            && plan.deployment.as_ref() == self.deployments.get(&plan.owner)
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Plan>> {
        let found = self.all.binary_search_by(|plan| plan.function.key.cmp(key));
        found.ok().map(|position| &self.all[position])
    }

    pub fn environment_of(&self, function: &Function) -> Option<Arc<Environment>> {
        self.catalog.environments.get(&function.environment_key()).cloned()
    }

    /// For any Function, whether or not it has opted in or is stored.
    pub fn plan(&self, function: Arc<Function>, environment: Option<Arc<Environment>>) -> Plan {
        let namespace = self.fission.workload_namespace(&function.key.namespace);
        let owner = Owner { namespace, uid: function.uid.clone() };
        let deployment = self.deployments.get(&owner).cloned();
        let defaults = self.defaults(&owner.namespace);
        let derived = match environment.as_deref() {
            None => Err(Unknown::NoEnvironment(function.environment_key())),
            Some(Environment { spec_error: Some(error), key, .. }) => {
                Err(Unknown::BrokenEnvironment(key.clone(), error.path.clone()))
            }
            Some(environment) => Ok(derive(&function, environment, &self.fission)),
        };

        let (mut policy, malformed) = Policy::of(&function);
        // A burst's Pending replicas would take the room that is kept free, and never add a node.
        if policy.burst == 0 || !policy.min_free.is_zero() {
            policy.min_free = policy.min_free.max(self.settings.min_free);
        }
        let write_to = self.settings.write_to;
        // A soft gate's advice is about `MaxScale`, and so is not bounded by it.
        if write_to == WriteTo::Hpa && !policy.soft {
            policy.max_scale = policy.max_scale.into_iter().chain(function.max_scale).min();
        }
        let mut refusals =
            spec_refusals(&function, derived.as_ref().ok(), &defaults, &self.settings);
        refusals.extend(malformed);

        let with_requests = match (&derived, &deployment) {
            (Ok(derived), Some(live))
                if refusals.is_empty() && self.settings.tiers.are_enabled() =>
            {
                with_stated_requests(live, derived, &defaults)
            }
            _ => None,
        };
        let live = with_requests.as_ref().or(deployment.as_deref());
        let replica = match &derived {
            Ok(derived) => Ok(replica_of(derived, live, &owner, &defaults)),
            Err(unknown) => Err(unknown.clone()),
        };
        let derived = derived.ok();
        let mut plan = Plan {
            function,
            environment,
            deployment,
            owner,
            policy,
            write_to,
            refusals,
            derived,
            replica,
            tiers: None,
            drain: None,
        };
        plan.tiers = self.tiers_of(&plan, with_requests.is_some());
        if plan.tiers.is_some() && self.settings.tiers.drain_image.is_some() {
            plan.drain = self.add_drain(&mut plan);
        }
        plan
    }

    /// Adds it to the plan's replica, unless something stands in the way.
    fn add_drain(&self, plan: &mut Plan) -> Option<Result<(), NoDrain>> {
        let replica = plan.replica.as_mut().ok()?;
        let (namespace, labels) = (&plan.owner.namespace, &replica.info.labels);
        let mut spec = replica.spec.clone();
        if plan.deployment.is_none() {
            let main = &plan.derived.as_ref()?.main;
            let runtime = spec.containers.iter_mut().find(|container| container.name == *main)?;
            runtime.ports.push(Port::of_runtime());
        }
        let fission = &self.settings.fission_namespace;
        let checked =
            drain::check(&spec, (namespace, labels), &plan.policy, fission, &self.catalog);
        if checked.is_err() || replica.rejection.is_some() {
            return Some(checked);
        }
        let larger = replica.with_drain(drain::container_for(&spec), &self.defaults(namespace));
        Some(larger.map(|larger| *replica = larger).map_err(NoDrain::Rejected))
    }

    fn tiers_of(&self, plan: &Plan, lacks_requests: bool) -> Option<ReplicaTiers> {
        let settings = &self.settings.tiers;
        if !settings.are_enabled() || !plan.is_enforced() {
            return None;
        }
        let Replica { spec, info, .. } = plan.replica.as_ref().ok()?;
        let mut tiers =
            ReplicaTiers::new(settings, &plan.function, &plan.policy, spec, &self.catalog);
        if plan.selects_by_tier_label() {
            tiers.problems.push(TierProblem::LabelInSelector);
        }
        let labels = info
            .labels
            .overlaid(&Labels::from_iter([(TIER_LABEL.into(), Tier::Surplus.name().into())]));
        let mut budgets = self.catalog.disruption_budgets.within(&plan.owner.namespace);
        let budget = budgets.find(|budget| {
            budget.selector.as_ref().is_some_and(|selector| selector.matches(&labels))
        });
        tiers.cannot_give_way = (tiers.cannot_give_way)
            .or(lacks_requests.then_some(CannotGiveWay::NoRequests))
            .or(budget.map(|budget| CannotGiveWay::DisruptionBudget(budget.key.clone())));
        Some(tiers)
    }

    /// The seconds that the Environment's Pods get to end.
    pub fn grace_of(&self, environment: &Environment) -> i64 {
        let mut layers = environment.podspec.iter().chain(&self.fission.patch);
        let overridden = layers.find_map(|layer| layer.value.termination_grace_period_seconds);
        overridden.unwrap_or(environment.grace_seconds)
    }

    pub fn defaults<'a>(&'a self, namespace: &'a Name) -> Defaults<'a> {
        let catalog = &self.catalog;
        let readable = |kind| !catalog.unreadable.contains(&kind);
        let priorities = catalog.priority_classes.iter().map(|class| &**class);
        Defaults {
            limit_ranges: catalog.limit_ranges.within(namespace).map(|range| &**range).collect(),
            priority_classes: readable(Kind::PriorityClass)
                .then(|| priorities.chain(&self.system_classes).collect()),
            runtime_classes: readable(Kind::RuntimeClass)
                .then(|| catalog.runtime_classes.iter().map(|class| &**class).collect()),
        }
    }
}

fn deployments_by_owner(catalog: &Catalog) -> HashMap<Owner, Arc<Deployment>> {
    let mut deployments = HashMap::default();
    for deployment in catalog.deployments.iter().filter(|deployment| !deployment.terminating) {
        if let Some(uid) = deployment.owner.clone() {
            let owner = Owner { namespace: deployment.key.namespace.clone(), uid };
            deployments.insert(owner, deployment.clone());
        }
    }
    deployments
}

fn spec_refusals(
    function: &Function,
    derived: Option<&DerivedTemplate>,
    defaults: &Defaults,
    settings: &Settings,
) -> Vec<Refusal> {
    if let Some(error) = &function.spec_error {
        return vec![Refusal::Broken(error.clone())];
    }
    let mut refusals = Vec::new();
    match &*function.executor {
        "newdeploy" => {}
        "container" => {
            return vec![Refusal::ContainerExecutor {
                opt_in_key: Name::from(&*settings.opt_in.key),
            }];
        }
        "" => refusals.push(Refusal::Executor("unset, which means poolmgr".to_owned())),
        other => refusals.push(Refusal::Executor(excerpt(other))),
    }
    if let Some(derived) = derived {
        refusals.extend(missing_requests(derived, defaults));
    }
    refusals
}

fn missing_requests(derived: &DerivedTemplate, defaults: &Defaults) -> Vec<Refusal> {
    let main = derived.template.spec.container(&derived.main);
    let mut resources = main.map(|main| main.resources.clone()).unwrap_or_default();
    defaults.complete(&mut resources);
    let mut refusals = Vec::new();
    for resource in [&*CPU, &*MEMORY] {
        if resources.requests.get(resource).is_some_and(Quantity::is_positive) {
            continue;
        }
        let origin = derived.origins.of_request(&derived.main, resource).origin;
        let resource = resource.clone();
        refusals.push(match origin {
            Origin::RuntimeContainer | Origin::Patch | Origin::RuntimePodSpec => {
                Refusal::ZeroRequest { resource, field: origin.name() }
            }
            _ => Refusal::NoRequest { resource },
        });
    }
    refusals
}

/// `None` unless the Deployment lacks a request. Fission does not roll it for new resources, and
/// replicas that request nothing would seem to fit by the hundred.
fn with_stated_requests(
    live: &Deployment,
    derived: &DerivedTemplate,
    defaults: &Defaults,
) -> Option<Deployment> {
    let mut resources = live.template.spec.container(&derived.main)?.resources.clone();
    defaults.complete(&mut resources);
    let is_requested =
        |resource| resources.requests.get(resource).is_some_and(Quantity::is_positive);
    if is_requested(&CPU) && is_requested(&MEMORY) {
        return None;
    }
    let mut deployment = live.clone();
    let main =
        deployment.template.spec.all_containers_mut().find(|each| each.name == derived.main)?;
    main.resources = derived.template.spec.container(&derived.main)?.resources.clone();
    Some(deployment)
}

fn replica_of(
    derived: &DerivedTemplate,
    deployment: Option<&Deployment>,
    owner: &Owner,
    defaults: &Defaults,
) -> Replica {
    let (template, origins, build_error) = match deployment {
        None => (&derived.template, derived.origins.clone(), derived.build_error.clone()),
        Some(Deployment { template, .. }) => {
            let mut origins = Origins::default();
            for container in template.spec.all_containers() {
                origins.record(&container.name, &container.resources, Origin::Deployment);
            }
            (template, origins, None)
        }
    };
    // The ReplicaSet adds this label, and `matchLabelKeys` often names it.
    let hash = Labels::from_iter([("pod-template-hash".into(), owner.uid.clone())]);
    let template =
        Template { labels: hash.overlaid(&template.labels), spec: template.spec.clone() };
    let mut replica = Replica::new(owner.namespace.clone(), template, origins, defaults);
    replica.rejection = build_error.or(replica.rejection);
    replica
}

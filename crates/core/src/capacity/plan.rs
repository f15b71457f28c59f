//! What follows from a Function's spec, before any node is looked at.

use std::sync::Arc;

use super::{Settings, Unknown};
use crate::{
    fission::{
        Defaults, Derived, EXECUTOR, Environment, FissionSettings, Function, Origin, Origins,
        Owner, Owners, PATCH_CONFIG_MAP, Policy, Refusal, Replica, derive, excerpt,
    },
    ledger::{Catalog, Kind},
    model::{
        CPU, Deployment, HashMap, Key, Labels, MEMORY, Name, PriorityClass, Quantity, Template,
    },
};

#[derive(Debug)]
pub struct Plan {
    pub function: Arc<Function>,
    pub environment: Option<Arc<Environment>>,
    pub deployment: Option<Arc<Deployment>>,
    pub owner: Owner,
    pub policy: Policy,
    pub refusals: Vec<Refusal>,
    /// What Fission would build from the spec today.
    pub derived: Option<Derived>,
    pub replica: Result<Replica, Unknown>,
}

impl Plan {
    /// For an opted-in Function: whether its replicas follow the ceiling.
    pub fn is_enforced(&self) -> bool {
        self.refusals.is_empty() && !self.policy.soft
    }
}

/// The plans of all opted-in Functions.
pub struct Plans {
    pub settings: Arc<Settings>,
    pub catalog: Arc<Catalog>,
    pub fission: FissionSettings,
    /// Sorted by key.
    pub all: Vec<Arc<Plan>>,
    pub managed: Owners,
    deployments: HashMap<Owner, Arc<Deployment>>,
    system_classes: [PriorityClass; 2],
}

impl Plans {
    /// Plans of `earlier` are kept where nothing that they came from has changed.
    pub fn new(catalog: Arc<Catalog>, settings: Arc<Settings>, earlier: Option<&Self>) -> Self {
        let at = |name| Key::new(&settings.fission_namespace, name);
        let executor = catalog.executors.get(&at(EXECUTOR)).map(|executor| &**executor);
        let patch = catalog.config_maps.get(&at(PATCH_CONFIG_MAP)).map(|patch| &**patch);
        let live = catalog.deployments.iter().filter(|deployment| !deployment.terminating);
        let owned = live.filter_map(|deployment| {
            let namespace = deployment.key.namespace.clone();
            Some((Owner { namespace, uid: deployment.owner.clone()? }, deployment.clone()))
        });
        let mut plans = Self {
            fission: FissionSettings::new(executor, patch, &settings.overrides),
            deployments: owned.collect(),
            system_classes: PriorityClass::built_in(),
            all: Vec::new(),
            managed: Owners::default(),
            settings,
            catalog,
        };
        let earlier = earlier.filter(|earlier| earlier.catalog.same_defaults(&plans.catalog));
        let opted_in = |f: &&Arc<Function>| !f.terminating && plans.settings.opt_in.includes(f);
        let all = plans.catalog.functions.iter().filter(opted_in).map(|function| {
            let environment = plans.environment_of(function);
            let current = |plan: &&Arc<Plan>| {
                plan.function == *function
                    && plan.environment == environment
                    && plan.deployment.as_ref() == plans.deployments.get(&plan.owner)
            };
            let kept = earlier.and_then(|earlier| earlier.get(&function.key)).filter(current);
            kept.cloned().unwrap_or_else(|| Arc::new(plans.plan(function.clone(), environment)))
        });
        plans.all = all.collect();
        let enforced = plans.all.iter().filter(|plan| plan.is_enforced());
        plans.managed = enforced.map(|plan| plan.owner.clone()).collect();
        plans
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Plan>> {
        let found = self.all.binary_search_by(|plan| plan.function.key.cmp(key));
        found.ok().map(|at| &self.all[at])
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
            Some(Environment { broken: Some(error), key, .. }) => {
                Err(Unknown::BrokenEnvironment(key.clone(), error.path.clone()))
            }
            Some(environment) => Ok(derive(&function, environment, &self.fission)),
        };

        let (mut policy, malformed) = Policy::of(&function);
        policy.min_free = policy.min_free.max(self.settings.min_free);
        let mut refusals = Vec::new();
        if let Some(error) = &function.broken {
            refusals.push(Refusal::Broken(error.clone()));
        } else {
            match &*function.executor {
                "newdeploy" => {}
                "" => refusals.push(Refusal::Executor("unset, which means poolmgr".to_owned())),
                other => refusals.push(Refusal::Executor(excerpt(other))),
            }
            refusals
                .extend(derived.iter().flat_map(|derived| missing_requests(derived, &defaults)));
        }
        refusals.extend(malformed);

        let replica = derived.as_ref().map_err(Clone::clone);
        let replica = replica.map(|d| replica_of(d, deployment.as_deref(), &owner, &defaults));
        let derived = derived.ok();
        Plan { function, environment, deployment, owner, policy, refusals, derived, replica }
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

fn missing_requests(derived: &Derived, defaults: &Defaults) -> Vec<Refusal> {
    let main = derived.template.spec.container(&derived.main);
    let mut resources = main.map(|main| main.resources.clone()).unwrap_or_default();
    defaults.complete(&mut resources);
    let missing = |resource: &Name| {
        let field = match derived.origins.of_request(&derived.main, resource).origin {
            _ if resources.requests.get(resource).is_some_and(Quantity::is_positive) => {
                return None;
            }
            origin @ (Origin::RuntimeContainer | Origin::Patch | Origin::RuntimePodSpec) => origin,
            _ => return Some(Refusal::NoRequest { resource: resource.clone() }),
        };
        Some(Refusal::ZeroRequest { resource: resource.clone(), field: field.name() })
    };
    [&*CPU, &*MEMORY].into_iter().filter_map(missing).collect()
}

fn replica_of(
    derived: &Derived,
    deployment: Option<&Deployment>,
    owner: &Owner,
    defaults: &Defaults,
) -> Replica {
    let (template, origins, flaw) = match deployment {
        None => (&derived.template, derived.origins.clone(), derived.flaw.clone()),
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
    replica.rejection = flaw.or(replica.rejection);
    replica
}

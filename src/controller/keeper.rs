//! The loop for the writes that are no ceiling: it keeps each tier true and each drain in the path,
//! and restores a Function that has opted out.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use kube::core::params::{DeleteParams, Patch};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    events::FunctionEvent,
    lease::Leadership,
    passes::Passes,
    restore::Restorer,
    writer::{MAX_CONCURRENT_PATCHES, Writer},
};
use crate::{
    client::{Api, BuiltRequest, Failure, Store, collection, merge_patch, patch},
    telemetry::LogOnce,
};
use autofission_core::{
    admission::pod::BASE_DELETION_COST,
    decide::{Action, Decisions, RELEASED, Repair, Replacements, repairs},
    drain,
    fission::Owner,
    ledger::Kind,
    model::{DELETION_COST, HashMap, Key, TIER_LABEL, TargetPort, Tier},
    plan::Plan,
};

/// Before a write that has had no effect is sent again.
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// Replacements fall due although nothing changes.
const TICK: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Write {
    SetTargetPort { service: Key, port: i32, target: TargetPort },
    Repair(Repair),
}

pub struct Keeper {
    api: Api,
    store: Arc<Store>,
    leadership: Leadership,
    sent: HashMap<Write, Instant>,
    /// The time of each Function's failure that has had its Event.
    announced: HashMap<Owner, Duration>,
    replacements: Replacements,
    restorer: Restorer,
    failure_log: LogOnce,
}

impl Keeper {
    pub fn new(api: Api, store: Arc<Store>, leadership: Leadership) -> Self {
        Self {
            api,
            store,
            leadership,
            sent: HashMap::default(),
            announced: HashMap::default(),
            replacements: Replacements::default(),
            restorer: Restorer::default(),
            failure_log: LogOnce::default(),
        }
    }

    /// Ends only if the passes do.
    pub async fn run(mut self, mut passes: Passes, writer: &Writer) {
        let epoch = Instant::now();
        loop {
            tokio::select! {
                changed = timeout(TICK, passes.changed()) => {
                    if let Ok(Err(_)) = changed {
                        return;
                    }
                }
                () = self.leadership.changed() => {}
            }
            let pass = passes.borrow().clone();
            if !pass.health.is_current() || !self.leadership.is_held() || writer.is_dry_run() {
                continue;
            }
            self.sent.retain(|_, time| time.elapsed() < RETRY_AFTER);
            let mut writes = writes(&pass.decisions);
            let repairs = repairs(&pass.decisions, &mut self.replacements, epoch.elapsed());
            writes.extend(repairs.into_iter().map(Write::Repair));
            writes.retain(|write| !self.sent.contains_key(write));
            let events = self.new_events(&pass.decisions);

            self.send_all(writes).await;
            self.restorer.restore_left_behind(&self.api, &pass.decisions).await;
            for event in events {
                event.log();
                writer.publish(event).await;
            }
        }
    }

    fn new_events(&mut self, decisions: &Decisions) -> Vec<FunctionEvent> {
        let earlier = std::mem::take(&mut self.announced);
        let (failures, now) = self.store.drain_failures();
        let mut events = Vec::new();
        for plan in decisions.plans.all.iter().filter(|plan| plan.drain == Some(Ok(()))) {
            let Some(failure) = failures.get(&plan.owner, now) else { continue };
            self.announced.insert(plan.owner.clone(), failure.time);
            if earlier.get(&plan.owner) != Some(&failure.time) {
                events.push(FunctionEvent::drain_failed(&plan.function, &failure.cause));
            }
        }
        events
    }

    async fn send_all(&mut self, writes: Vec<Write>) {
        let (api, leadership) = (&self.api, &self.leadership);
        let permitted = writes.into_iter().take_while(|_| leadership.is_held());
        let sends = stream::iter(permitted).map(|write| async { (write.send(api).await, write) });
        let mut results = sends.buffer_unordered(MAX_CONCURRENT_PATCHES);
        while let Some((result, write)) = results.next().await {
            self.sent.insert(write, Instant::now());
            if let Err(failure) = result
                && self.failure_log.set(&format!("{} {:?}", failure.verb, failure.error.code()))
            {
                tracing::warn!("{failure}");
            }
        }
    }
}

fn writes(decisions: &Decisions) -> Vec<Write> {
    let mut writes = Vec::new();
    for plan in decisions.plans.all.iter().filter(|plan| plan.tiers.is_some()) {
        // No request passes its drain, so there is none to wait for.
        let action = Action::Delete { grace_seconds: Some(1), why: "whose drain cannot run" };
        writes.extend(
            stuck_replicas(decisions, plan).map(|pod| Write::Repair(Repair { pod, action })),
        );
    }
    for service in decisions.plans.catalog.services.iter() {
        let Some(route) = &service.route else { continue };
        let owner = Owner { namespace: service.key.namespace.clone(), uid: route.owner.clone() };
        let Some(plan) = decisions.plans.managed_plan(&owner) else { continue };
        let Some(drain) = &plan.drain else { continue };
        let wanted = drain::wanted_target(drain, decisions.pods(plan).map(Arc::as_ref));
        if let Some(target) = wanted.filter(|target| *target != route.target) {
            let service = service.key.clone();
            writes.push(Write::SetTargetPort { service, port: route.port, target });
        }
    }
    writes
}

fn stuck_replicas<'a>(decisions: &'a Decisions, plan: &'a Plan) -> impl Iterator<Item = Key> + 'a {
    // A container of that name in the template is the user's, and a successor would have it too.
    let is_ours = plan.deployment.as_ref().is_some_and(|each| !each.template.spec.has_drain());
    let pods = decisions.pods(plan).filter(move |pod| is_ours && pod.info.replica_set.is_some());
    pods.filter(|pod| pod.drain_failure().is_some()).map(|pod| pod.key.clone())
}

impl Write {
    async fn send(&self, api: &Api) -> Result<(), Failure> {
        let (verb, kind, request, done) = match self {
            Self::SetTargetPort { service, port, target } => {
                let target = Value::from(*target);
                let body = json!({"spec": {"ports": [{"port": port, "targetPort": target}]}});
                let request = patch(Kind::Service, service, &Patch::Strategic(&body));
                (
                    "patch",
                    Kind::Service,
                    request,
                    format!("set targetPort {target} on Service {service}"),
                )
            }
            Self::Repair(repair) => {
                let (verb, request, done) = request_for(repair);
                (verb, Kind::Pod, request, done)
            }
        };
        match api.execute::<IgnoredAny>(request).await {
            Ok(_) => tracing::info!("{done}"),
            Err(error) if error.code() == Some(404) => {}
            Err(error) => return Err(api.failure(verb, kind.plural(), error)),
        }
        Ok(())
    }
}

/// With its verb, and what to log once it is done.
fn request_for(Repair { pod, action }: &Repair) -> (&'static str, BuiltRequest, String) {
    let cost = |cost: i32| json!({DELETION_COST: cost.to_string()});
    let (metadata, done) = match action {
        Action::Delete { grace_seconds, why } => {
            let options =
                DeleteParams { grace_period_seconds: *grace_seconds, ..DeleteParams::default() };
            let request = collection(Kind::Pod, &pod.namespace).delete(&pod.name, &options);
            return ("delete", request, format!("deleted Pod {pod}, {why}"));
        }
        Action::MakeBase => (
            json!({"labels": {TIER_LABEL: Tier::Base.name()}, "annotations": cost(BASE_DELETION_COST)}),
            format!("made Pod {pod} a base replica"),
        ),
        Action::EndFirst => (
            json!({"annotations": cost(-1)}),
            format!("marked Pod {pod}, which has no tier, to end first"),
        ),
        Action::Release => (
            json!({"labels": {"pod-template-hash": RELEASED}}),
            format!("took Pod {pod} out of its ReplicaSet, until a base replica is ready"),
        ),
    };
    ("patch", merge_patch(Kind::Pod, pod, &json!({"metadata": metadata})), done)
}

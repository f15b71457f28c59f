//! What stands in for the kubelets, the runtimes, the drains and Fission's executor, and keeps the score.
//!
//! A replica serves one call at a time, at its full request. Times are seconds since the measurement began.

use std::{collections::BTreeMap, time::Instant};

use serde_json::{Value, json};
use test_support::{
    Client, Object, ready_status, report,
    watch::{Change, Controller},
};

use super::{
    CLUSTER_CPU, NODE_CPU, NODES, REPLICA_CPU,
    calls::{Call, FUNCTIONS, Queue},
    metrics_api::{self, Scrape, WINDOW_SECONDS},
};

/// For the fetcher to load the code.
const START_SECONDS: f64 = 2.0;
/// Until the router has left a replica that is ending.
const LAG_SECONDS: f64 = 0.5;
/// The drain's second of quiet, and the hook and the signals after it. `endings` measures the real one.
const DRAIN_SECONDS: f64 = 1.5;
/// At Fission's default timeout.
const SURPLUS_GRACE_SECONDS: f64 = 65.0;

#[derive(Clone, Default)]
pub struct Totals {
    /// One a second.
    pub samples: Vec<Sample>,
    pub completed: u32,
    pub lost_short: u32,
    pub lost_long: u32,
    pub longest_drained_call: f64,
    /// By workload, in the order of its Pods. One that never starts waits until it is deleted.
    pub waits: BTreeMap<String, Vec<f64>>,
    pub ended: u32,
    /// For the owners' Pods as they came: with nothing kept free, and with 5% of each node.
    pub fewest: [i64; 2],
    pub writes: u32,
    pub reversals: u32,
}

/// In cores.
#[derive(Clone, Copy)]
pub struct Sample {
    /// Also those that wait.
    pub owners: f64,
    pub base: f64,
    pub surplus: f64,
    pub ceilings: f64,
}

impl Sample {
    pub fn idle(&self) -> f64 {
        CLUSTER_CPU as f64 / 1000.0 - self.owners
    }
}

pub struct Function {
    pub hpa: Value,
    pub queue: Queue,
    pub max_scale: i64,
    /// When, and whether it was a raise.
    pub last_write: Option<(f64, bool)>,
}

#[derive(Default)]
struct Pod {
    object: Value,
    /// `None` for an owner's.
    function: Option<usize>,
    millicores: i64,
    /// For an owner's Pod that is not bound yet, where it would cost the fewest replicas.
    node: Option<String>,
    created: f64,
    /// Its place among its workload's waits.
    position: Option<usize>,
    bound: Option<f64>,
    started: Option<f64>,
    ended: Option<f64>,
    /// With the time at which it is over.
    call: Option<(Call, f64)>,
    free_since: f64,
    /// The seconds of calls that it has finished, now and at the last scrape.
    busy: f64,
    scraped: Option<f64>,
}

pub struct Cluster {
    pub api: Client,
    pub start: Instant,
    pub functions: Vec<Function>,
    pub scrape: Scrape,
    pub totals: Totals,
    pods: BTreeMap<String, Pod>,
    last_scrape: f64,
}

impl Cluster {
    pub fn new(api: &Client, start: Instant, scrape: Scrape) -> Self {
        let (functions, pods) = (Vec::new(), BTreeMap::new());
        Self {
            api: api.clone(),
            start,
            functions,
            scrape,
            totals: Totals::default(),
            pods,
            last_scrape: f64::MIN,
        }
    }

    /// Negative during the warm-up.
    pub fn now(&self) -> f64 {
        let now = Instant::now();
        (now - self.start).as_secs_f64() - (self.start - now).as_secs_f64()
    }

    /// Fission copies `MaxScale` to the HPA.
    fn observe_function(&mut self, object: &Value) {
        let now = self.now();
        let index = FUNCTIONS.iter().position(|name| *name == object.name());
        let Some(function) = index.and_then(|index| self.functions.get_mut(index)) else { return };
        if object.max_scale() == function.max_scale {
            return;
        }
        let is_raise = object.max_scale() > function.max_scale;
        let last = function.last_write.replace((now, is_raise));
        function.max_scale = object.max_scale();
        self.api.patch(&function.hpa, &json!({"spec": {"maxReplicas": function.max_scale}}));
        if now > 0.0 {
            self.totals.writes += 1;
            self.totals.reversals += u32::from(
                last.is_some_and(|(time, was_raise)| was_raise != is_raise && now < time + 5.0),
            );
        }
    }

    fn new_pod(&mut self, object: &Value) -> Pod {
        let now = self.now();
        let function =
            FUNCTIONS.iter().position(|name| object["metadata"]["labels"]["functionName"] == *name);
        if function.is_some() {
            return Pod { function, millicores: REPLICA_CPU, created: now, ..Pod::default() };
        }
        let cpu = object.text("/spec/containers/0/resources/requests/cpu");
        let millicores = cpu
            .strip_suffix('m')
            .map_or_else(|| cpu.parse::<i64>().unwrap() * 1000, |number| number.parse().unwrap());
        let mut pod = Pod { millicores, created: now, ..Pod::default() };
        if now > 0.0 {
            for (index, kept_free) in [(1, NODE_CPU / 20), (0, 0)] {
                let (victims, node) = NODES
                    .map(|node| (self.victims_on(node, millicores, kept_free), node))
                    .into_iter()
                    .min()
                    .unwrap();
                self.totals.fewest[index] += victims;
                pod.node = Some(node.to_owned());
            }
            let waits = self
                .totals
                .waits
                .entry(object.text("/metadata/labels/app").to_owned())
                .or_default();
            pod.position = Some(waits.len());
            waits.push(0.0);
        }
        pod
    }

    /// Beyond those that earlier Pods cost there.
    fn victims_on(&self, node: &str, millicores: i64, kept_free: i64) -> i64 {
        let here = self
            .pods
            .values()
            .filter(|pod| pod.ended.is_none() && pod.node.as_deref() == Some(node));
        let short = here.map(|pod| pod.millicores).sum::<i64>() + kept_free - NODE_CPU;
        let victims = |short: i64| (short.max(0) + REPLICA_CPU - 1) / REPLICA_CPU;
        victims(short + millicores) - victims(short)
    }

    fn take_sample(&mut self) {
        let cores = |is_counted: &dyn Fn(&Pod) -> bool| {
            let live = self.pods.values().filter(|pod| pod.ended.is_none() && is_counted(pod));
            live.map(|pod| pod.millicores).sum::<i64>() as f64 / 1000.0
        };
        let is_surplus = |pod: &Pod| {
            pod.object["metadata"]["labels"]["autoscaling.fission.io/tier"] == "surplus"
        };
        let serves = |pod: &Pod| pod.function.is_some() && pod.started.is_some();
        let sample = Sample {
            owners: cores(&|pod| pod.function.is_none()),
            base: cores(&|pod| serves(pod) && !is_surplus(pod)),
            surplus: cores(&|pod| serves(pod) && is_surplus(pod)),
            ceilings: self
                .functions
                .iter()
                .map(|function| function.max_scale * REPLICA_CPU)
                .sum::<i64>() as f64
                / 1000.0,
        };
        self.totals.samples.push(sample);
    }

    /// As for metrics-server, a Pod has a value from its second scrape on.
    fn scrape(&mut self, now: f64) {
        let mut items = Vec::new();
        for pod in
            self.pods.values_mut().filter(|pod| pod.function.is_some() && pod.started.is_some())
        {
            let busy = pod.busy + pod.call.map_or(0.0, |(call, end)| call.duration - (end - now));
            if let Some(before) = pod.scraped.replace(busy) {
                let share = (busy - before) / (now - self.last_scrape);
                items.push(metrics_api::pod_metrics(&pod.object, share * 480.0));
            }
        }
        *self.scrape.lock() = items;
        self.last_scrape = now;
    }
}

impl Pod {
    fn has_drain(&self) -> bool {
        self.object["spec"]["containers"]
            .as_array()
            .unwrap()
            .iter()
            .any(|each| each["name"] == "autofission-drain")
    }

    fn serve(&mut self, queue: &mut Queue, now: f64, totals: &mut Totals) {
        loop {
            if let Some((call, end)) = self.call.take_if(|(_, end)| *end <= now) {
                totals.completed += u32::from(end > 0.0);
                self.busy += call.duration;
                self.free_since = end;
            }
            let last_start = self.ended.map_or(now, |ended| now.min(ended + LAG_SECONDS));
            if self.call.is_some() || self.free_since > last_start {
                return;
            }
            let Some(call) = queue.next(last_start) else { return };
            self.call = Some((call, self.free_since.max(call.arrival) + call.duration));
        }
    }

    fn is_over(&self, now: f64) -> bool {
        let Some(ended) = self.ended else { return false };
        let grace = self.object["metadata"]["deletionGracePeriodSeconds"].as_f64().unwrap_or(0.0);
        let has_drained =
            self.call.is_none() && now >= self.free_since.max(ended + LAG_SECONDS) + DRAIN_SECONDS;
        self.function.is_none() || now >= ended + grace || (self.has_drain() && has_drained)
    }
}

impl Controller for Cluster {
    fn observe(&mut self, Change { object, deleted }: Change) {
        if object["kind"] == "Function" {
            return self.observe_function(&object);
        }
        let now = self.now();
        let uid = object.text("/metadata/uid").to_owned();
        let mut pod = self.pods.remove(&uid).unwrap_or_else(|| self.new_pod(&object));
        if let Some(node) = object["spec"]["nodeName"].as_str() {
            pod.node = Some(node.to_owned());
            pod.bound.get_or_insert(now);
        }
        if pod.ended.is_none() && (deleted || object["metadata"]["deletionTimestamp"].is_string()) {
            pod.ended = Some(now);
            self.totals.ended +=
                u32::from(now > 0.0 && pod.function.is_some() && pod.bound.is_some());
        }
        pod.object = object;
        if !deleted {
            self.pods.insert(uid, pod);
        } else if let Some((call, _)) = pod.call.filter(|(_, end)| *end > now && now > 0.0) {
            let is_short = call.duration < SURPLUS_GRACE_SECONDS;
            *if is_short { &mut self.totals.lost_short } else { &mut self.totals.lost_long } += 1;
        }
    }

    fn reconcile(&mut self) {
        let now = self.now();
        for (uid, pod) in &mut self.pods {
            if let (Some(position), None) = (pod.position, pod.started) {
                let waits =
                    self.totals.waits.get_mut(pod.object.text("/metadata/labels/app")).unwrap();
                waits[position] = pod.bound.unwrap_or(now) - pod.created;
            }
            let delay = if pod.function.is_some() { START_SECONDS } else { 0.0 };
            if pod.started.is_none()
                && pod.ended.is_none()
                && pod.bound.is_some_and(|bound| now >= bound + delay)
            {
                report(&self.api, &pod.object, &ready_status());
                (pod.started, pod.free_since) = (Some(now), now);
            }
            if let (Some(function), Some(_)) = (pod.function, pod.started) {
                pod.serve(&mut self.functions[function].queue, now, &mut self.totals);
                if let (Some((call, _)), Some(_)) = (pod.call, pod.ended) {
                    self.totals.longest_drained_call =
                        self.totals.longest_drained_call.max(call.duration);
                }
            }
            if pod.is_over(now) && pod.object["metadata"]["deletionGracePeriodSeconds"] != 0 {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
                self.api.request("DELETE", &Client::path_of(&pod.object), &options);
                pod.object["metadata"]["deletionGracePeriodSeconds"] = 0.into();
            }
        }
        if now >= self.last_scrape + WINDOW_SECONDS {
            self.scrape(now);
        }
        if now >= self.totals.samples.len() as f64 {
            self.take_sample();
        }
    }
}

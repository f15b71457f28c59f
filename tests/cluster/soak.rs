//! Two replicas of the chart under its RBAC, with churn, restarts of the API server, leader kills and
//! certificate swaps.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::scene::{run_replicas, service};
use test_support::release::{Release, Replicas};
use test_support::{
    Authority, ControlPlane, Crds, Object, PATIENCE, environment, function, memory_kib, node,
    object, pod, priority_class,
};

const VARIABLE: &str = "AUTOFISSION_TEST_SOAK_SECONDS";
const ROOM: u32 = 30;
const RUNNING: u32 = 6;
const STEP: Duration = Duration::from_millis(250);
/// How old the state may be that a write follows.
const MAX_DELAY: Duration = Duration::from_secs(3);
const MAX_GROWTH_KIB: i64 = 2048;
/// The replica that is never killed, so that its memory can be followed.
const SURVIVOR: usize = 0;
const KILLED: usize = 1;

struct Soak<'a> {
    plane: &'a ControlPlane,
    release: Release<'a>,
    replicas: Replicas,
    authority: Authority,
    hello: Value,
    random: fastrand::Rng,
    steps: u64,
    /// Each with the replicas whose room it takes.
    services: VecDeque<(Value, u32)>,
    claim: Option<Value>,
    /// What may be written, each with the time at which that ended. The last has not ended.
    allowed: VecDeque<(RangeInclusive<u32>, Option<Instant>)>,
    last_look: Instant,
    max_scale: u32,
    counts: Counts,
    failed_reviews: Vec<String>,
    wrong_writes: Vec<String>,
}

#[derive(Debug, Default)]
struct Counts {
    reviews: u64,
    writes: u64,
    short_claims: u64,
    api_server_restarts: u64,
    leader_kills: u64,
    certificate_swaps: u64,
}

#[test]
#[ignore = "runs for as many seconds as AUTOFISSION_TEST_SOAK_SECONDS says"]
fn soak() {
    let seconds = std::env::var(VARIABLE).ok().and_then(|seconds| seconds.parse().ok());
    let length = Duration::from_secs(seconds.unwrap_or_else(|| panic!("set {VARIABLE}")));
    let calm = (length / 20).min(Duration::from_secs(30));
    let plane = ControlPlane::start();
    let mut soak = Soak::start(&plane);

    let started = Instant::now();
    let mut resident = Vec::new();
    // The first round is the baseline of memory, so there are at least two.
    while started.elapsed() < length || resident.len() < 2 {
        for fault in [Soak::swap_certificates, Soak::kill_leader, Soak::restart_api_server] {
            fault(&mut soak);
            let since = Instant::now();
            soak.churn_until("a calm time", |_| since.elapsed() > calm);
            soak.converge();
        }
        resident.push(soak.resident_kib());
    }

    // Over the second half, when the allocator has seen several relists.
    let growth = resident[resident.len() - 1] - resident[(resident.len() - 1) / 2];
    println!("{:?}: {:?}", started.elapsed(), soak.counts);
    println!("failed reviews: {}", soak.failed_reviews.len());
    println!("wrong writes: {}", soak.wrong_writes.len());
    println!("growth of memory: {growth} KiB. Resident after each round: {resident:?}");
    assert!(soak.failed_reviews.is_empty(), "{:#?}", soak.failed_reviews);
    assert!(soak.wrong_writes.is_empty(), "{:#?}", soak.wrong_writes);
    assert!(growth <= MAX_GROWTH_KIB);
    assert!(soak.counts.writes > 0 && soak.counts.short_claims > 0);
}

impl<'a> Soak<'a> {
    fn start(plane: &'a ControlPlane) -> Self {
        Crds::CertManager.install(&plane.api);
        let cpu = format!("{}m", ROOM * 500);
        // With the fetcher and the drain, a replica takes 500m.
        plane.api.load(&[node("a", &cpu, "64Gi"), environment("python", "480m", "240Mi")]);
        plane.api.create(&priority_class("patient", 0));
        let hello = plane.api.create(&function("hello", "python").with_max_scale(ROOM.into()));
        // Made before the Pod webhook, they have no tier, so a waiting Pod is a claim on them.
        run_replicas(plane, &hello, RUNNING);
        // The judge knows no shares, and other Functions come and go.
        let release = Release::new(plane, "autofission")
            .with(json!({"controller": {"sharing": "independent"}}));
        release.deploy("install", &[]).succeeds();
        let authority = release.issue_certificate();
        Self {
            plane,
            replicas: release.start_replicas(2),
            release,
            authority,
            hello,
            random: fastrand::Rng::with_seed(1),
            steps: 0,
            services: VecDeque::new(),
            claim: None,
            allowed: VecDeque::from([(ROOM..=ROOM, None)]),
            last_look: Instant::now(),
            max_scale: ROOM,
            counts: Counts::default(),
            failed_reviews: Vec::new(),
            wrong_writes: Vec::new(),
        }
    }

    fn swap_certificates(&mut self) {
        let names = self.release.get("Certificate")["spec"]["dnsNames"].take();
        let names: Vec<_> = names.as_array().unwrap().iter().map(|name| name.text("")).collect();
        let pair = self.authority.issue(&names);
        let swaps = |soak: &Self, index: usize| {
            soak.replicas.pods[index].log().matches("serving a certificate").count()
        };
        for index in [SURVIVOR, KILLED] {
            let before = swaps(self, index);
            pair.write(&self.replicas.certificates(index));
            self.churn_until("the new certificate", |soak| swaps(soak, index) > before);
        }
        self.counts.certificate_swaps += 1;
    }

    fn kill_leader(&mut self) {
        let lease = object("Lease", "autofission").in_namespace("fission");
        self.churn_until("the lead to change", |soak| {
            let holder = soak.plane.api.get(&lease).text("/spec/holderIdentity").to_owned();
            let survivor_leads = soak.leads(SURVIVOR);
            if survivor_leads && !soak.leads(KILLED) && !holder.is_empty() {
                soak.plane.api.patch(&lease, &json!({"spec": {"holderIdentity": null}}));
            }
            !survivor_leads && soak.leads(KILLED)
        });
        self.replicas.pods[KILLED].kill();
        self.churn_until("the takeover", |soak| soak.leads(SURVIVOR));
        self.release.restart_replica(&mut self.replicas, KILLED);
        self.counts.leader_kills += 1;
    }

    fn restart_api_server(&mut self) {
        // No claim may last through the outage, since it would rightly get its cut.
        self.end_claim();
        self.plane.kill_api_server();
        self.plane.start_api_server();
        self.counts.api_server_restarts += 1;
    }

    fn leads(&self, index: usize) -> bool {
        self.replicas.metrics(index).count("autofission_leader", &[]) == 1
    }

    fn resident_kib(&self) -> i64 {
        memory_kib(self.replicas.pods[SURVIVOR].id(), "RssAnon").cast_signed()
    }

    fn ceiling(&self) -> u32 {
        ROOM - self.services.iter().map(|(_, size)| size).sum::<u32>()
    }

    fn converge(&mut self) {
        self.end_claim();
        self.step_until("the right MaxScale", false, |soak| soak.max_scale == soak.ceiling());
    }

    fn churn_until(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) {
        self.step_until(what, true, is_done);
        self.end_claim();
    }

    fn step_until(&mut self, what: &str, churns: bool, is_done: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        while !is_done(self) {
            assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
            if churns {
                self.churn();
            }
            self.review();
            // This sets the rate of the load, and waits for nothing.
            std::thread::sleep(STEP);
            self.check_writes();
        }
    }

    /// A Pod and a Function come and go at each step, the ceiling moves at every fourth, and now and
    /// then a claim comes that goes before it is due.
    fn churn(&mut self) {
        let api = &self.plane.api;
        self.steps += 1;
        let name = format!("passing-{}", self.steps);
        api.delete(&api.create(&pod(&name, "0", "0").on_node("a")));
        api.delete(&api.create(&function(&name, "python")));
        match self.steps % 32 {
            0 => self.begin_claim(),
            4 => self.end_claim(),
            step if step % 4 == 0 => self.move_ceiling(),
            _ => {}
        }
    }

    fn move_ceiling(&mut self) {
        if self.services.len() == 3 {
            let (oldest, _) = self.services.pop_front().unwrap();
            self.plane.api.delete(&oldest);
        } else {
            let size = self.random.u32(1..=7);
            let name = format!("service-{}", self.steps);
            self.services.push_back((self.plane.api.create(&service(&name, size)), size));
        }
        self.allow(self.ceiling()..=self.ceiling());
    }

    /// It needs two of the running replicas to end. One that could preempt would get them at once.
    fn begin_claim(&mut self) {
        let cpu = format!("{}m", (self.ceiling() - RUNNING + 2) * 500);
        let failed = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        let class = json!({"spec": {"priorityClassName": "patient"}});
        let waiting = pod(&format!("claim-{}", self.steps), &cpu, "64Mi").with(class);
        let waiting = self.plane.api.create(&waiting);
        self.claim = Some(self.plane.api.set_status(&waiting, &json!({"conditions": [failed]})));
        self.allow(RUNNING..=self.ceiling());
    }

    fn end_claim(&mut self) {
        let Some(claim) = self.claim.take() else { return };
        let served =
            self.replicas.metrics(SURVIVOR).count("autofission_claims", &[("state", "served")]);
        self.counts.short_claims += u64::from(served > 0);
        self.plane.api.delete(&claim);
        self.allow(self.ceiling()..=self.ceiling());
    }

    fn allow(&mut self, values: RangeInclusive<u32>) {
        self.allowed.back_mut().unwrap().1 = Some(Instant::now());
        self.allowed.push_back((values, None));
    }

    /// A review that fails open leaves `MaxScale` at 500.
    fn review(&mut self) {
        let reply = self.plane.api.dry_run(&function("large", "python").with_max_scale(500));
        self.counts.reviews += 1;
        if !reply.is_success() || reply.json().max_scale() > ROOM.into() {
            self.failed_reviews
                .push(format!("{} {:?}: {}", reply.status, reply.warnings, reply.text));
        }
    }

    /// Writes are 2 s apart, so a look at each step sees every one.
    fn check_writes(&mut self) {
        let last_look = std::mem::replace(&mut self.last_look, Instant::now());
        self.allowed.retain(|(_, ended)| ended.is_none_or(|ended| ended + MAX_DELAY > last_look));
        let stored = self.plane.api.max_scale(&self.hello).try_into().unwrap();
        if stored == self.max_scale {
            return;
        }
        self.max_scale = stored;
        self.counts.writes += 1;
        if !self.allowed.iter().any(|(values, _)| values.contains(&stored)) {
            self.wrong_writes.push(format!("{stored} at step {}: {:?}", self.steps, self.allowed));
        }
    }
}

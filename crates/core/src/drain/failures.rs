//! The Functions that go without a drain for a while, because one has kept a replica from starting.
//!
//! Every server sees the same watches, so each comes to the same list. Times are durations since
//! any fixed moment.

use std::time::Duration;

use crate::{
    fission::Owner,
    model::{Deployment, HashMap, Name, Pod},
};

const RETRY_AFTER: Duration = Duration::from_mins(10);

#[derive(Default, Clone)]
pub struct DrainFailures(HashMap<Owner, DrainFailure>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DrainFailure {
    pub time: Duration,
    /// It completes "it goes without a drain, because".
    pub cause: String,
}

impl DrainFailures {
    pub fn observe_pod(&mut self, pod: &Pod, now: Duration) {
        if let (Some(uid), Some(failure)) = (&pod.owner, pod.drain_failure()) {
            let cause = || format!("the drain of replica {} cannot run: {failure}", pod.key.name);
            self.record(&pod.key.namespace, uid, now, cause);
        }
    }

    /// A refusal need not name the container that it is for, so any but a class's is put down to the drain.
    pub fn observe_deployment(&mut self, deployment: &Deployment, now: Duration) {
        if let (Some(uid), Some(refusal)) = (&deployment.owner, &deployment.refusal)
            && !deployment.exceeded_quota
            && deployment.denial_of_class().is_none()
        {
            let cause = || format!("a replica was refused, perhaps for its drain: {refusal}");
            self.record(&deployment.key.namespace, uid, now, cause);
        }
    }

    /// The failure that keeps the Function's replicas from getting a drain now.
    pub fn get(&self, owner: &Owner, now: Duration) -> Option<&DrainFailure> {
        self.0.get(owner).filter(|failure| failure.lasts(now))
    }

    fn record(&mut self, namespace: &Name, uid: &Name, now: Duration, cause: impl Fn() -> String) {
        let owner = Owner { namespace: namespace.clone(), uid: uid.clone() };
        if self.get(&owner, now).is_none() {
            self.0.retain(|_, failure| failure.lasts(now));
            self.0.insert(owner, DrainFailure { time: now, cause: cause() });
        }
    }
}

impl DrainFailure {
    fn lasts(&self, now: Duration) -> bool {
        now < self.time + RETRY_AFTER
    }
}

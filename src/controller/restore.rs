//! Takes a Function, and an HPA that was held for it, back to how their user left them.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use autofission_core::{
    decide::Decisions,
    fission::{Function, OptIn, Restoration},
    ledger::{Kind, Object},
    model::{HashMap, Hpa, Name},
    plan::WriteTo,
};

use super::hpa_patch::{HpaPatch, Sent};
use crate::client::{Api, Query, list, merge_patch};

const MAX_ATTEMPTS: usize = 5;
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// Those whose opting out the webhook has missed.
pub fn left_behind(decisions: &Decisions) -> impl Iterator<Item = &Arc<Function>> {
    let settings = &decisions.plans.settings;
    let functions = decisions.plans.catalog.functions.iter();
    functions.filter(|function| {
        settings.write_to == WriteTo::Function && settings.opt_in.was_left_by(function)
    })
}

/// Returns the Function as it is afterwards, and what has changed. The error is the cause.
pub async fn restore_function(
    api: &Api,
    function: &Arc<Function>,
    opt_in: &OptIn,
) -> Result<(Arc<Function>, Option<String>), String> {
    let (key, was_opted_in) = (&function.key, opt_in.includes(function));
    let failure = |verb, error| api.failure(verb, Kind::Function.plural(), error).to_string();
    let mut current = function.clone();
    for _ in 0..MAX_ATTEMPTS {
        let is_as_chosen = opt_in.includes(&current) == was_opted_in;
        let Some(restoration) = Restoration::of(&current).filter(|_| is_as_chosen) else {
            return Ok((current, None));
        };
        let body = restoration.body();
        match api
            .retrying(|| api.execute::<Arc<Function>>(merge_patch(Kind::Function, key, &body)))
            .await
        {
            Ok(reply) if Restoration::of(&reply).is_none() => {
                return Ok((reply, Some(restoration.to_string())));
            }
            Ok(_) => {
                return Err("Autofission's webhook still manages it. Opt it out, which restores it too, or uninstall first".to_owned());
            }
            Err(error) if matches!(error.code(), Some(404 | 409)) => {}
            Err(error) => return Err(failure("patch", error)),
        }
        let (mut objects, _) = list(api, &Query::named(Kind::Function, key))
            .await
            .map_err(|error| failure("list", error))?;
        match objects.pop() {
            Some(Object::Function(now)) if now.uid == function.uid => current = now,
            _ => return Ok((current, None)),
        }
    }
    Err("it keeps changing: run again".to_owned())
}

/// Sets its maximum to the Function's `MaxScale`.
pub async fn restore_hpa(
    api: &Api,
    function: &Arc<Function>,
    hpa: &Arc<Hpa>,
    opt_in: &OptIn,
) -> Result<(), String> {
    let patch = HpaPatch::new(function, hpa, function.max_scale.unwrap_or(0), BTreeMap::new());
    match patch.send(api, opt_in, || true).await {
        Ok(Sent::Written | Sent::AlreadyApplied) => Ok(()),
        Ok(Sent::Outdated) => Err("it or its HPA has changed meanwhile: run again".to_owned()),
        Err(failure) => Err(failure.to_string()),
    }
}

/// Returns whether it went well.
pub async fn restore_and_log(api: &Api, function: &Arc<Function>, opt_in: &OptIn) -> bool {
    let result = restore_function(api, function, opt_in).await;
    match &result {
        Ok((_, Some(change))) => {
            tracing::info!(function = %function.key, "it has opted out, so {change}");
        }
        Ok((_, None)) => {}
        Err(cause) => tracing::error!(function = %function.key, "cannot restore it: {cause}"),
    }
    result.is_ok()
}

/// Restores each Function once. If the annotations come back, an older installation with another
/// opt-in manages it.
#[derive(Default)]
pub struct Restorer {
    /// By uid, when to try again. `None` once it is done.
    tried: HashMap<Name, Option<Instant>>,
}

impl Restorer {
    pub async fn restore_left_behind(&mut self, api: &Api, decisions: &Decisions) {
        let opt_in = &decisions.plans.settings.opt_in;
        for plan in &decisions.plans.all {
            self.tried.remove(&plan.function.uid);
        }
        for function in left_behind(decisions) {
            let is_due = |retry: &Option<Instant>| retry.is_some_and(|time| time <= Instant::now());
            if self.tried.get(&function.uid).is_none_or(is_due) {
                let is_done = restore_and_log(api, function, opt_in).await;
                self.tried
                    .insert(function.uid.clone(), (!is_done).then(|| Instant::now() + RETRY_AFTER));
            }
        }
    }
}

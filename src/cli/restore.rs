//! `autofission restore`.

use std::{process::ExitCode, sync::Arc};

use clap::{ArgGroup, Args};
use kube::core::params::DeleteParams;
use serde::de::IgnoredAny;

use super::{
    error::{Error, did_you_mean},
    input::SharedFlags,
    installed::Installed,
    printer::Printer,
    values,
};
use crate::{
    client::{Api, Query, collection, list},
    controller::{restore_function, restore_hpa},
};
use autofission_core::{
    fission::{Function, OptIn, Restoration, annotation},
    ledger::{Kind, Ledger, Object},
    model::{HashMap, Hpa, Key, Name},
    plan::{Plans, Settings},
};

const EXAMPLES: &str = "\
It leaves the opt-in, so a controller that runs would raise MaxScale again. While one does, opt the
Function out instead. It exits 1 if a Function could not be restored, and can be run again.

Examples:
  autofission restore --all --dry-run
  autofission restore hello -n team-a";

/// Give Functions their own MaxScale back, and remove Autofission's annotations
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("what").args(["name", "all", "delete_unused_class"]).required(true).multiple(true))]
pub struct Restore {
    /// The Function, as NAME or NAMESPACE/NAME
    #[arg(conflicts_with = "all")]
    name: Option<String>,
    /// Every Function of this installation, in every namespace unless one is named
    #[arg(long)]
    all: bool,
    /// The Function's namespace [default: the context's]
    #[arg(long, short, value_name = "NAME", value_parser = values::name)]
    namespace: Option<Name>,
    /// Print each change, and make none
    #[arg(long)]
    dry_run: bool,
    /// For the chart's hook: delete this PriorityClass, unless Fission or a workload names it
    #[arg(long, hide = true, value_name = "NAME", value_parser = values::name)]
    delete_unused_class: Option<Name>,
    #[command(flatten)]
    shared: SharedFlags,
}

impl Restore {
    /// `dry_run` is the controller's flag, or its variable.
    pub async fn run(
        mut self,
        outer: SharedFlags,
        dry_run: bool,
        out: &mut Printer,
    ) -> Result<ExitCode, Error> {
        let shared = std::mem::take(&mut self.shared).or(outer);
        self.dry_run |= dry_run;
        let api = shared.connect().await?;
        let installed = shared.discover(&api).await?.installed;
        let settings = Installed::settings(installed.as_ref(), shared.capacity, false);

        let mut failures = Vec::new();
        let functions = read(&api, &[Kind::Function], &settings).await?;
        let chosen = self.choose(&functions, api.namespace(), &settings.opt_in)?;
        // The Functions are restored all the same.
        let hpas = read(&api, &[Kind::Hpa], &settings).await.unwrap_or_else(|error| {
            failures.push(error.to_string());
            Ledger::default()
        });
        let mut held = HashMap::<_, Vec<_>>::default();
        for hpa in hpas.snapshot(None).hpas.iter() {
            if hpa.annotation(annotation::HELD_FOR) == Some(&settings.opt_in.held_for()) {
                held.entry(hpa.owner.clone()).or_default().push(hpa.clone());
            }
        }

        let mut changes = 0;
        let is_held = |function: &Function| held.contains_key(&Some(function.uid.clone()));
        for function in chosen
            .into_iter()
            .filter(|each| self.name.is_some() || is_held(each) || is_ours(each, &settings.opt_in))
        {
            let hpas = held.get(&Some(function.uid.clone())).map_or(&[][..], Vec::as_slice);
            let mut done = Vec::new();
            let result = self.restore(&api, function, hpas, &settings.opt_in, &mut done).await;
            failures.extend(
                result.err().map(|cause| format!("cannot restore {}: {cause}", function.key)),
            );
            for change in done {
                changes += 1;
                writeln!(
                    out,
                    "{}: {change}{}",
                    function.key,
                    if self.dry_run { " (dry run)" } else { "" }
                )?;
            }
        }
        if changes == 0 && failures.is_empty() {
            writeln!(out, "Nothing to restore.")?;
        }
        if let Some(class) = self.delete_unused_class.as_ref().filter(|_| !self.dry_run) {
            match delete_unless_named(&api, class, &settings).await {
                Ok(outcome) => writeln!(out, "PriorityClass {class} {outcome}")?,
                Err(error) => failures.push(error.to_string()),
            }
        }

        for failure in &failures {
            writeln!(Printer::stderr(), "error: {failure}")?;
        }
        Ok(u8::from(!failures.is_empty()).into())
    }

    fn choose<'a>(
        &self,
        ledger: &'a Ledger,
        default_namespace: &str,
        opt_in: &OptIn,
    ) -> Result<Vec<&'a Arc<Function>>, Error> {
        let functions = &ledger.catalog().functions;
        let Some(name) = &self.name else {
            let is_included = |function: &&Arc<Function>| {
                self.all
                    && self.namespace.as_ref().is_none_or(|name| *name == function.key.namespace)
            };
            return Ok(functions.iter().filter(is_included).collect());
        };
        let namespace = self.namespace.as_deref().unwrap_or(default_namespace);
        let (namespace, name) = name.split_once('/').unwrap_or((namespace, name));
        let Some(function) = functions.get(&Key::new(namespace, name)) else {
            let hint =
                did_you_mean(name, functions.within(&namespace.into()).map(|each| &*each.key.name));
            return Err(Error::Failed(format!(
                "there is no Function {name} in namespace {namespace}{hint}"
            )));
        };
        if opt_in.is_signed_by_another(function) && !opt_in.includes(function) {
            return Err(Error::Failed(format!(
                "{} is another installation's, as its {} says. Pass that one's --managed-label and --managed-value",
                function.key,
                annotation::MANAGED_FOR
            )));
        }
        Ok(vec![function])
    }

    /// Adds each change to `done`.
    async fn restore(
        &self,
        api: &Api,
        function: &Arc<Function>,
        hpas: &[Arc<Hpa>],
        opt_in: &OptIn,
        done: &mut Vec<String>,
    ) -> Result<(), String> {
        let (restored, change) = match Restoration::of(function) {
            Some(restoration) if self.dry_run => {
                let max_scale = restoration.max_scale.or(function.max_scale);
                (
                    Arc::new(Function { max_scale, ..Function::clone(function) }),
                    Some(restoration.to_string()),
                )
            }
            _ => restore_function(api, function, opt_in).await?,
        };
        done.extend(change);
        for hpa in hpas {
            if !self.dry_run {
                restore_hpa(api, &restored, hpa, opt_in).await?;
            }
            let maximum = restored.max_scale.unwrap_or(0).max(hpa.min_replicas);
            done.push(format!(
                "its HPA's maximum goes from {} to {maximum}, and the HPA's annotations go",
                hpa.max_replicas
            ));
        }
        Ok(())
    }
}

/// One that has opted out is taken only by its signature: it may be an older installation's.
fn is_ours(function: &Function, opt_in: &OptIn) -> bool {
    let is_signed = function.annotation(annotation::MANAGED_FOR).is_some();
    !function.terminating
        && (opt_in.includes(function) || (is_signed && opt_in.was_left_by(function)))
}

/// A kind that is not served has no objects, as when Fission has gone first.
async fn objects(api: &Api, kind: Kind, settings: &Settings) -> Result<Vec<Object>, Error> {
    let query = Query::for_ledger(kind, &settings.fission_namespace);
    match api.retrying(|| list(api, &query)).await {
        Ok((objects, _)) => Ok(objects),
        Err(error) if error.code() == Some(404) => Ok(Vec::new()),
        Err(error) => Err(Error::Failed(api.failure("list", kind.plural(), error).to_string())),
    }
}

async fn read(api: &Api, kinds: &[Kind], settings: &Settings) -> Result<Ledger, Error> {
    let mut ledger = Ledger::default();
    for kind in kinds {
        ledger.replace(*kind, objects(api, *kind, settings).await?);
    }
    Ok(ledger)
}

/// No Pod can be created that names a missing class.
async fn delete_unless_named(
    api: &Api,
    class: &Name,
    settings: &Arc<Settings>,
) -> Result<&'static str, Error> {
    let ledger = read(api, &[Kind::Environment, Kind::ConfigMap, Kind::Executor], settings).await?;
    let plans = Plans::of(&ledger.snapshot(None), settings, None);
    let environments = plans.catalog.environments.iter().filter_map(|each| each.podspec.as_ref());
    let mut podspecs = environments.chain(&plans.fission.patch);
    let names_it = |object: &Object| matches!(object, Object::Deployment(each) if each.template.spec.priority_class_name == *class);
    if podspecs.any(|podspec| podspec.value.priority_class_name == *class)
        || objects(api, Kind::Deployment, settings).await?.iter().any(names_it)
    {
        return Ok("stays, since Fission's values, an Environment or a Deployment name it");
    }
    let request = collection(Kind::PriorityClass, "").delete(class, &DeleteParams::default());
    match api.execute::<IgnoredAny>(request).await {
        Err(error) if error.code() != Some(404) => {
            Err(Error::Failed(api.failure("delete", "priorityclasses", error).to_string()))
        }
        _ => Ok("is deleted"),
    }
}

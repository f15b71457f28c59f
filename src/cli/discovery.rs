//! Which Deployment is the installation, of all that look like it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::{
    error::Error,
    flags::CapacityFlags,
    installed::Installed,
    release::{RELEASE_KINDS, Reference},
};
use crate::{
    client::{Api, ApiError},
    manifests::Manifest,
};
use autofission_core::{ledger::Kind, model::Key};

/// Any tenant can add to them.
const MAX_IGNORED_NAMED: usize = 3;

/// What was seen in a cluster or a dump.
#[derive(Default)]
pub struct Candidates {
    deployments: BTreeMap<Key, Installed>,
    references: Vec<Reference>,
    /// Of [`RELEASE_KINDS`], the plurals of those that could be listed, or that the dump has.
    kinds_seen: BTreeSet<&'static str>,
    is_live: bool,
}

pub struct Discovery {
    pub installed: Option<Installed>,
    /// What could not be confirmed, and what was ignored.
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct List {
    #[serde(default)]
    items: Vec<Value>,
}

impl Candidates {
    /// What may not be read is not there.
    pub async fn fetch(
        api: &Api,
        flags: &CapacityFlags,
        named: Option<&Key>,
    ) -> Result<Self, Error> {
        let mut candidates = Self { is_live: true, ..Self::default() };
        let Some(key) = named else {
            // If the API server does not answer, the list that follows will say so.
            let _ = candidates.fetch_all(api, flags).await;
            return Ok(candidates);
        };
        match candidates.fetch_namespace(api, &key.namespace).await {
            Ok(()) => Ok(candidates),
            Err(error) => Err(Error::Failed(api.failure("list", "deployments", error).to_string())),
        }
    }

    async fn fetch_all(&mut self, api: &Api, flags: &CapacityFlags) -> Result<(), ApiError> {
        for kind in &RELEASE_KINDS {
            let path = format!("/apis/{}/v1/{}", kind.group, kind.plural);
            if let Some(objects) = list(api, &path).await? {
                self.kinds_seen.insert(kind.plural);
                self.references.extend(objects.iter().filter_map(|each| Reference::of(kind, each)));
            }
        }
        let mut namespaces = BTreeSet::new();
        namespaces.insert(flags.clone().settings().fission_namespace.to_string());
        namespaces.extend(self.references.iter().map(|each| each.namespace().to_owned()));
        for namespace in namespaces {
            self.fetch_namespace(api, &namespace).await?;
        }
        let labelled =
            "/apis/apps/v1/deployments?labelSelector=app.kubernetes.io%2Fname%3Dautofission";
        self.fetch_deployments(api, labelled).await
    }

    async fn fetch_namespace(&mut self, api: &Api, namespace: &str) -> Result<(), ApiError> {
        let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments");
        self.fetch_deployments(api, &path).await
    }

    async fn fetch_deployments(&mut self, api: &Api, path: &str) -> Result<(), ApiError> {
        for deployment in list(api, path).await?.unwrap_or_default() {
            self.add_deployment(&deployment);
        }
        Ok(())
    }

    /// Takes note of one object of a dump.
    pub fn observe(&mut self, manifest: &Manifest, namespace: &str) {
        if manifest.kind == Some(Kind::Deployment) {
            self.add_deployment(&manifest.json(namespace));
        }
        for kind in &RELEASE_KINDS {
            if manifest.kind_name == kind.name && manifest.group() == Some(kind.group) {
                self.kinds_seen.insert(kind.plural);
                self.references.extend(Reference::of(kind, &manifest.json(namespace)));
            }
        }
    }

    fn add_deployment(&mut self, deployment: &Value) {
        if let Some(installed) = Installed::of(deployment) {
            self.deployments.insert(installed.key.clone(), installed);
        }
    }

    /// The one that the user names. Or else, of those that can be trusted, the one that manages
    /// what the flags name, by default or not.
    pub fn choose(
        mut self,
        flags: &CapacityFlags,
        named: Option<&Key>,
    ) -> Result<Discovery, Error> {
        if let Some(key) = named {
            let Some(installed) = self.deployments.remove(key) else {
                return Err(Error::Failed(format!(
                    "--installation: no Deployment {key} with a container autofission is visible. \
                     Check the name, and that your role or the dump includes its namespace"
                )));
            };
            let warnings = Vec::from_iter(installed.warning_of_skipped_flags());
            return Ok(Discovery { installed: Some(installed), warnings });
        }

        let fission_namespace = self.fission_namespace(flags);
        let mut trusted = Vec::new();
        let mut ignored = Vec::new();
        for (key, installed) in std::mem::take(&mut self.deployments) {
            if self.confirms(&installed) || Some(&*key.namespace) == fission_namespace.as_deref() {
                trusted.push(installed);
            } else {
                ignored.push(key);
            }
        }
        let wanted = opt_in(flags);
        let installed = trusted.into_iter().min_by_key(|installed| {
            (opt_in(&installed.cli.capacity) != wanted, !self.confirms(installed))
        });

        let mut warnings = Vec::new();
        match &installed {
            Some(installed) => warnings.extend(self.unconfirmed_warning(installed)),
            None => warnings.extend(self.invisible_warning()),
        }
        warnings.extend(installed.as_ref().and_then(Installed::warning_of_skipped_flags));
        warnings.extend(self.ignored_warning(&ignored));
        Ok(Discovery { installed, warnings })
    }

    fn confirms(&self, installed: &Installed) -> bool {
        self.references.iter().any(|reference| reference.points_to(installed))
    }

    /// Whoever can write there controls every Function, so its Deployments are trusted. But where a
    /// release has Fission elsewhere, the namespace of the default name may be a tenant's.
    fn fission_namespace(&self, flags: &CapacityFlags) -> Option<String> {
        let flags = if flags.fission_namespace.is_some() || self.references.is_empty() {
            flags
        } else {
            &self.deployments.values().find(|installed| self.confirms(installed))?.cli.capacity
        };
        Some(flags.clone().settings().fission_namespace.to_string())
    }

    fn unconfirmed_warning(&self, installed: &Installed) -> Option<String> {
        if self.confirms(installed) {
            return None;
        }
        Some(format!(
            "Deployment {} is taken for the installation because it is in Fission's namespace. \
             Nothing confirms that, as {}. Name it with --installation",
            installed.key,
            self.unseen_kinds()?
        ))
    }

    fn invisible_warning(&self) -> Option<String> {
        let namespace = self.references.first()?.namespace();
        Some(format!(
            "a release is installed in namespace {namespace}, but its Deployment is not visible, \
             so its flags are unknown. Pass them yourself"
        ))
    }

    fn ignored_warning(&self, ignored: &[Key]) -> Option<String> {
        let named: Vec<_> = ignored.iter().take(MAX_IGNORED_NAMED).map(Key::to_string).collect();
        let names = named.join(", ");
        let subject = match ignored.len() {
            0 => return None,
            1 => format!("Deployment {names} is"),
            2..=MAX_IGNORED_NAMED => format!("Deployments {names} are"),
            count => format!("Deployments {names} and {} more are", count - MAX_IGNORED_NAMED),
        };
        let cause = match self.unseen_kinds() {
            Some(unseen) => format!("none that is visible does, and {unseen}"),
            None => "none does".to_owned(),
        };
        Some(format!(
            "{subject} ignored. A cluster-scoped object of a release must point to the \
             installation: {cause}. If you trust one, pass --installation NAMESPACE/NAME"
        ))
    }

    fn unseen_kinds(&self) -> Option<String> {
        let plurals = RELEASE_KINDS.iter().map(|kind| kind.plural);
        let unseen: Vec<_> = plurals.filter(|plural| !self.kinds_seen.contains(plural)).collect();
        if unseen.is_empty() {
            return None;
        }
        let lead = if self.is_live { "you may not list" } else { "the dump has no" };
        Some(format!("{lead} {}", unseen.join(" or ")))
    }
}

fn opt_in(flags: &CapacityFlags) -> (String, String) {
    let opt_in = flags.clone().settings().opt_in;
    (opt_in.key, opt_in.value)
}

/// `None` if the API server refuses.
async fn list(api: &Api, path: &str) -> Result<Option<Vec<Value>>, ApiError> {
    match api.get::<List>(path).await {
        Ok(list) => Ok(Some(list.items)),
        Err(error) if error.code().is_some() => Ok(None),
        Err(error) => Err(error),
    }
}

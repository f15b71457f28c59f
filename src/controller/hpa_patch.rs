//! What is written to one HPA, and how it is sent.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::try_join;
use kube::core::params::ListParams;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use crate::client::{Api, ApiError, Failure, Query, collection, list, merge_patch};
use autofission_core::{
    fission::{Function, OptIn, annotation},
    ledger::{Kind, Object},
    model::{Hpa, decode},
};

/// The HPA controller writes the status, which changes the version too.
const MAX_ATTEMPTS: usize = 4;

pub struct HpaPatch {
    /// Both as the pass saw them.
    pub function: Arc<Function>,
    pub base: Arc<Hpa>,
    pub max_replicas: u32,
    /// Autofission's other annotations are removed.
    annotations: BTreeMap<&'static str, String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sent {
    Written,
    /// The ledger was behind.
    AlreadyApplied,
    /// The Function or the HPA has changed or gone since the pass.
    Outdated,
}

impl HpaPatch {
    /// The maximum is never below the HPA's minimum.
    pub fn new(
        function: &Arc<Function>,
        base: &Arc<Hpa>,
        maximum: u32,
        annotations: BTreeMap<&'static str, String>,
    ) -> Self {
        Self {
            function: function.clone(),
            base: base.clone(),
            max_replicas: maximum.max(base.min_replicas),
            annotations,
        }
    }

    pub fn is_applied_in(&self, hpa: &Hpa) -> bool {
        hpa.max_replicas == self.max_replicas && hpa.annotations == self.annotations
    }

    pub fn raises(&self) -> bool {
        self.max_replicas > self.base.max_replicas
    }

    /// The HPA as this patch would leave it.
    pub fn applied(&self) -> Hpa {
        Hpa {
            max_replicas: self.max_replicas,
            annotations: self.annotations.clone(),
            ..Hpa::clone(&self.base)
        }
    }

    /// Both objects are read first. The ledger keeps no version of an HPA, and Fission can reset
    /// one for an edit of the Function that the ledger has yet to see.
    pub async fn send(
        &self,
        api: &Api,
        opt_in: &OptIn,
        permitted: impl Fn() -> bool,
    ) -> Result<Sent, Failure> {
        for _ in 0..MAX_ATTEMPTS {
            let (function, hpa) = try_join(self.read_function(api), self.read_hpa(api)).await?;
            let (Some(function), Some((hpa, version))) = (function, hpa) else { break };
            if !self.holds_for_function(&function, opt_in) {
                break;
            }
            if self.is_applied_in(&hpa) {
                return Ok(Sent::AlreadyApplied);
            }
            if !self.holds_for_hpa(&hpa) || !permitted() {
                break;
            }
            let request = merge_patch(Kind::Hpa, &hpa.key, &self.body(&version));
            match api.execute::<IgnoredAny>(request).await {
                Ok(_) => return Ok(Sent::Written),
                Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                Err(error) => return Err(api.failure("patch", Kind::Hpa.plural(), error)),
            }
        }
        Ok(Sent::Outdated)
    }

    fn holds_for_function(&self, now: &Function, opt_in: &OptIn) -> bool {
        let seen = &self.function;
        now.uid == seen.uid
            && !now.terminating
            && now.max_scale == seen.max_scale
            && now.same_inputs(seen)
            && opt_in.includes(now) == opt_in.includes(seen)
    }

    fn holds_for_hpa(&self, now: &Hpa) -> bool {
        let holder = now.annotation(annotation::HELD_FOR);
        let is_taken_by_another = holder.is_some()
            && holder != self.base.annotation(annotation::HELD_FOR)
            && holder != self.annotations.get(annotation::HELD_FOR).map(String::as_str);
        now.owner == self.base.owner
            && now.scales_namesake()
            && now.min_replicas <= self.max_replicas
            && !is_taken_by_another
    }

    fn body(&self, version: &Value) -> Value {
        let mut annotations = Map::new();
        for key in annotation::WRITTEN_ON_HPA {
            annotations.insert(key.to_owned(), json!(self.annotations.get(key)));
        }
        json!({
            "metadata": {"resourceVersion": version, "annotations": annotations},
            "spec": {"maxReplicas": self.max_replicas},
        })
    }

    async fn read_function(&self, api: &Api) -> Result<Option<Arc<Function>>, Failure> {
        match list(api, &Query::named(Kind::Function, &self.function.key)).await {
            Ok((mut objects, _)) => match objects.pop() {
                Some(Object::Function(function)) => Ok(Some(function)),
                _ => Ok(None),
            },
            Err(error) => Err(api.failure("list", Kind::Function.plural(), error)),
        }
    }

    /// With its `resourceVersion`. A list needs no right to `get`.
    async fn read_hpa(&self, api: &Api) -> Result<Option<(Hpa, Value)>, Failure> {
        #[derive(Deserialize)]
        struct List {
            #[serde(default)]
            items: Vec<Value>,
        }
        let failure = |error| api.failure("list", Kind::Hpa.plural(), error);
        let key = &self.base.key;
        let by_name = ListParams::default().fields(&format!("metadata.name={}", key.name));
        let request = collection(Kind::Hpa, &key.namespace).list(&by_name);
        let mut reply: List = api.execute(request).await.map_err(failure)?;
        let Some(object) = reply.items.pop() else { return Ok(None) };
        let hpa =
            decode(object.to_string().as_bytes()).map_err(|_| failure(ApiError::Malformed))?;
        Ok(Some((hpa, object["metadata"]["resourceVersion"].clone())))
    }
}

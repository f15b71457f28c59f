//! What a Function's review decides, and the patch that brings it about.

use json_patch::PatchOperation;
use serde_json::json;

use crate::{
    admission::{
        patch::{add, remove},
        wire::Response,
    },
    fission::Function,
};

/// The default admits the Function as it is.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub denial: Option<String>,
    /// To store in place of the submitted value.
    pub max_scale: Option<u32>,
    /// `None` removes one.
    pub annotations: Vec<(&'static str, Option<String>)>,
    pub warnings: Vec<String>,
}

impl Answer {
    pub fn denied(message: String) -> Self {
        Self { denial: Some(message), ..Self::default() }
    }

    /// For `--dry-run`, which changes and refuses nothing.
    pub fn only_warnings(self) -> Self {
        let refusal = self.denial.map(|denial| format!("it would be refused. {denial}"));
        let said = refusal.into_iter().chain(self.warnings);
        let warnings = said.map(|text| format!("Autofission is in a dry run, or else: {text}"));
        Self { warnings: warnings.collect(), ..Self::default() }
    }

    pub fn changes(&self) -> bool {
        self.max_scale.is_some() || !self.annotations.is_empty()
    }

    /// `submitted` is the Function that the changes apply to.
    pub fn into_response(self, submitted: &Function) -> Response {
        let patch = self.patch(submitted);
        Response { denial: self.denial, warnings: self.warnings, patch }
    }

    /// A patch that fails to apply fails the user's write, so this one never assumes a value is there.
    fn patch(&self, submitted: &Function) -> Vec<PatchOperation> {
        let mut patch = Vec::new();
        if let Some(max_scale) = self.max_scale {
            let path = ["spec", "InvokeStrategy", "ExecutionStrategy", "MaxScale"];
            patch.push(add(&path, max_scale.into()));
        }
        if !submitted.annotated && !self.annotations.is_empty() {
            patch.push(add(&["metadata", "annotations"], json!({})));
        }
        for (key, value) in &self.annotations {
            let path = ["metadata", "annotations", key];
            patch.push(match value {
                Some(value) => add(&path, value.as_str().into()),
                None => remove(&path),
            });
        }
        patch
    }
}

//! One object from a file.

use std::{rc::Rc, sync::Arc};

use serde_json::Value;

use super::{problem::Problem, tree::Tree, walk::STDIN_NAME};
use autofission_core::{
    fission::{EXECUTOR, excerpt},
    ledger::{Kind, Object},
    model::DecodeError,
};

const KIND_IS_MISSING: &str = "kind is missing. Add it, or keep the list that the object came in";

pub struct Manifest {
    pub file: Arc<str>,
    /// As written, or as its list implies.
    pub kind_name: String,
    /// `None` if the ledger holds no such kind.
    pub kind: Option<Kind>,
    tree: Rc<Tree>,
}

impl Manifest {
    pub(super) fn new(file: &Arc<str>, tree: Rc<Tree>, implied: Option<&str>) -> Self {
        let field = |key| tree.get(key).and_then(Tree::text);
        let kind_name = field("kind").or(implied).unwrap_or_default().to_owned();
        let same_group = |kind: Kind, version: &str| match group(version) {
            // Fission's early spec files have this group, and its CLI still reads them.
            "fv1.io" => group(kind.api_version()) == "fission.io",
            other => group(kind.api_version()) == other,
        };
        let kind = Kind::ALL.iter().copied().find(|kind| {
            let has_group = field("apiVersion").is_none_or(|version| same_group(*kind, version));
            kind.name() == kind_name && (has_group || has_fissions_spec(*kind, &tree))
        });
        let mut manifest = Self { file: file.clone(), kind_name, kind, tree };
        if kind == Some(Kind::Deployment) && manifest.metadata("name") == Some(EXECUTOR) {
            manifest.kind = Some(Kind::Executor);
        }
        manifest
    }

    /// Other kinds are skipped in silence, which must not happen to a typo.
    pub(super) fn misspelt_kind(&self) -> Option<Problem> {
        if self.kind.is_some() {
            return None;
        }
        let has_content =
            ["apiVersion", "spec", "status"].iter().any(|key| self.tree.get(key).is_some());
        if self.kind_name.is_empty() && has_content && self.metadata("name").is_some() {
            return Some(self.problem("", KIND_IS_MISSING));
        }
        let version = self.api_version()?;
        if !self.kind_name.is_ascii() && Kind::ALL.iter().any(|kind| kind.api_version() == version)
        {
            let cause = "the kind has a character that is not ASCII: type it again";
            return Some(self.problem("kind", cause));
        }
        let typed = self.kind_name.to_lowercase();
        let meant = Kind::ALL.iter().find(|kind| {
            kind.api_version() == version
                && strsim::osa_distance(&typed, &kind.name().to_lowercase()) <= 1
        })?;
        Some(self.problem("kind", &format!("there is no such kind: write {}", meant.name())))
    }

    /// In a dump, whatever has a name or items was an object, and the count may depend on it.
    pub fn missing_kind(&self) -> Option<Problem> {
        let is_object = self.name().is_some()
            || ["items", "spec", "status"].iter().any(|key| self.tree.get(key).is_some());
        (self.kind_name.is_empty() && is_object).then(|| self.problem("", KIND_IS_MISSING))
    }

    pub fn api_version(&self) -> Option<&str> {
        self.tree.get("apiVersion")?.text()
    }

    pub fn is_typed_by_its_list(&self) -> bool {
        self.tree.get("kind").and_then(Tree::text).is_none()
    }

    pub fn is_from_stdin(&self) -> bool {
        *self.file == *STDIN_NAME
    }

    /// `None` if it has no `apiVersion`.
    pub fn group(&self) -> Option<&str> {
        self.api_version().map(group)
    }

    /// A field of `metadata`, unless it is empty.
    pub fn metadata(&self, field: &str) -> Option<&str> {
        self.tree.get("metadata")?.get(field)?.text().filter(|text| !text.is_empty())
    }

    /// The line of a field, or of what is nearest to it.
    pub fn line(&self, path: &str) -> usize {
        self.tree.line_of(path).unwrap_or(self.tree.line)
    }

    /// With the name and the namespace that the API server would give it.
    pub fn json(&self, namespace: &str) -> Value {
        let mut json =
            self.tree.to_json(matches!(self.kind, Some(Kind::Function | Kind::Environment)));
        if let Some(metadata) = json.get_mut("metadata").and_then(Value::as_object_mut) {
            let namespaced = self.kind.is_none_or(Kind::is_namespaced);
            let namespace = namespaced.then(|| self.metadata("namespace").unwrap_or(namespace));
            metadata.insert("namespace".to_owned(), namespace.unwrap_or_default().into());
            metadata.insert("name".to_owned(), self.name().into());
        }
        json
    }

    /// `None` if the ledger holds no such kind.
    pub fn object(&self, namespace: &str) -> Option<Result<Object, Problem>> {
        self.kind.map(|kind| self.decode(kind, &self.json(namespace)))
    }

    pub fn decode(&self, kind: Kind, json: &Value) -> Result<Object, Problem> {
        self.require_name()?;
        kind.decode(json.to_string().as_bytes()).map_err(|error| self.undecodable(&error))
    }

    pub fn require_name(&self) -> Result<&str, Problem> {
        self.name().ok_or_else(|| self.problem("metadata", "metadata.name is missing"))
    }

    pub fn undecodable(&self, DecodeError { path, cause }: &DecodeError) -> Problem {
        self.problem(path, &format!("{path} cannot be read: {cause}"))
    }

    pub fn problem(&self, path: &str, cause: &str) -> Problem {
        let what = format!("{} {}", self.kind_name, excerpt(self.name().unwrap_or_default()));
        let cause = format!("{}: {cause}", what.trim());
        Problem { file: self.file.clone(), line: Some(self.line(path)), cause, is_unrelated: false }
    }

    fn name(&self) -> Option<&str> {
        self.metadata("name").or_else(|| self.metadata("generateName"))
    }
}

fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Other products have kinds of these names, which a mistyped group must not pass for.
fn has_fissions_spec(kind: Kind, tree: &Tree) -> bool {
    let field = |name| tree.get("spec").and_then(|spec| spec.get(name));
    match kind {
        Kind::Function => field("InvokeStrategy").is_some(),
        Kind::Environment => field("version").is_some() && field("runtime").is_some(),
        _ => false,
    }
}

//! Finds the files, and the entries of one context in them.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use super::{cluster::Cluster, error::KubeconfigError, user::User};
use autofission_core::model::decode;

/// Of two entries with one name the first counts, and only those that are used are decoded.
pub struct Kubeconfig {
    /// Each with its file's directory.
    documents: Vec<(Value, PathBuf)>,
}

pub struct Context {
    pub cluster: Cluster,
    pub user: User,
    pub namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContextEntry {
    cluster: String,
    user: String,
    namespace: String,
}

impl Kubeconfig {
    /// Only a file that the user names must exist.
    pub fn read(named: Option<&Path>) -> Result<Self, KubeconfigError> {
        let paths = named.map_or_else(default_paths, |path| vec![path.to_owned()]);
        let mut documents = Vec::new();
        for path in paths {
            let bytes = match fs::read(&path) {
                Ok(bytes) => bytes,
                Err(error) if error.kind() == io::ErrorKind::NotFound && named.is_none() => {
                    continue;
                }
                Err(error) => return Err(KubeconfigError::Read(path, error)),
            };
            let directory = path.parent().unwrap_or(&path);
            for document in parse(&path, &bytes)? {
                documents.push((document, directory.to_owned()));
            }
        }
        Ok(Self { documents })
    }

    pub fn current_context(&self) -> Option<&str> {
        let names = self.documents.iter().map(|(document, _)| &document["current-context"]);
        names.filter_map(Value::as_str).find(|name| !name.is_empty())
    }

    /// Without a name, the current one.
    pub fn context(&self, name: Option<&str>) -> Result<Context, KubeconfigError> {
        let name = name.or(self.current_context()).ok_or(KubeconfigError::NoCurrentContext)?;
        let (context, _) = self.entry::<ContextEntry>("context", name)?;
        let (mut cluster, directory) = self.entry::<Cluster>("cluster", &context.cluster)?;
        cluster.resolve_paths(directory);
        let user = match self.entry::<User>("user", &context.user) {
            Ok((mut user, directory)) => {
                user.resolve_paths(directory);
                user
            }
            Err(KubeconfigError::NoEntry(..)) => User::default(),
            Err(error) => return Err(error),
        };
        let has_namespace = !context.namespace.is_empty();
        let namespace = if has_namespace { context.namespace } else { "default".to_owned() };
        Ok(Context { cluster, user, namespace })
    }

    /// With the directory that its paths are relative to.
    fn entry<T: DeserializeOwned>(
        &self,
        entry: &'static str,
        name: &str,
    ) -> Result<(T, &Path), KubeconfigError> {
        for (document, directory) in &self.documents {
            let mut list = document[format!("{entry}s")].as_array().into_iter().flatten();
            let Some(named) = list.find(|named| named["name"].as_str().unwrap_or("") == name)
            else {
                continue;
            };
            let json = if named[entry].is_null() { "{}".into() } else { named[entry].to_string() };
            return match decode(json.as_bytes()) {
                Ok(decoded) => Ok((decoded, directory)),
                Err(error) => {
                    Err(KubeconfigError::WrongType { entry, name: name.into(), field: error.path })
                }
            };
        }
        Err(KubeconfigError::NoEntry(entry, name.to_owned()))
    }
}

fn default_paths() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    }
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Value>, KubeconfigError> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    serde_saphyr::from_multiple_with_options(&text, options).map_err(|error| {
        // Its further lines quote the file.
        let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
        KubeconfigError::Parse(path.to_owned(), cause)
    })
}

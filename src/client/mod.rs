//! Talks to the API server, and fills the ledger from it: by watches, or by one list.

mod api;
mod connection;
mod credentials;
mod encoding;
mod error;
mod function_versions;
mod kubeconfig;
mod list;
mod proxy;
mod query;
mod restore;
mod store;
mod transport;
mod watcher;

pub use api::Api;
pub use connection::{Caller, ConnectError, Connection};
pub use error::{ApiError, Failure};
pub use function_versions::{FUNCTION_VERSIONS_WARNING, has_function_versions};
pub use list::{list, list_all};
pub use query::{BuiltRequest, Query, collection, merge_patch, patch};
pub use store::{Health, Store};
pub use watcher::Watcher;

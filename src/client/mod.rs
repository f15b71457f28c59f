//! Talks to the API server, and fills the ledger from it: by watches, or by one list.

mod api;
mod connection;
mod credentials;
mod error;
mod list;
mod list_decoder;
mod query;
mod restore;
mod store;
mod watcher;

pub use api::Api;
pub use connection::{ConnectError, Connection};
pub use error::{ApiError, Failure};
pub use list::{list, list_all};
pub use query::{BuiltRequest, Query, collection};
pub use store::{Health, Store};
pub use watcher::Watcher;

//! Fills the ledger: by watches, by one list, or from files.

mod api;
mod connection;
mod items;
mod list;
mod query;
mod store;
mod watcher;

pub use api::{Api, ApiError, Failure};
pub use connection::{ConnectError, Connection};
pub use list::{list, list_all};
pub use query::{Query, path_of};
pub use store::{Health, Store};
pub use watcher::Watcher;

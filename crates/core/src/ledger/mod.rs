//! What is known of the cluster: a small record per object, with running totals per node.
//!
//! Everything is copied on write, so a [`Snapshot`] costs one pointer per node and never changes.

mod catalog;
mod node_pods;
mod object;
mod pod_table;
mod protobuf_list;
mod records;
mod snapshot;
mod table;
mod watch_event;

pub use catalog::Catalog;
pub use node_pods::NodePods;
pub use object::{Kind, Object};
pub use protobuf_list::ProtobufList;
pub use records::Ledger;
pub use snapshot::{NodeEntry, Snapshot, Staleness};
pub use table::Table;
pub use watch_event::{Metadata, WatchEvent};

//! What nodes and routers share: the ring, the catalog, the way to a shard's leader, and the
//! conversions between protobuf and the types of the other crates.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod catalog;
mod client;
pub mod convert;
pub mod faults;
mod founding;
mod plan;
mod reflection;
mod ring;
mod topology;
pub mod traces;
pub mod transport;
mod upload;
mod version;

pub use catalog::Catalog;
pub use client::{Cluster, NodeClient, not_leader, pause_after};
pub use founding::{Founded, FoundingError, found};
pub use plan::{HashedPlan, PLAN_BYTES};
pub use reflection::reflected;
pub use ring::{SLOTS, Slot};
pub use topology::{ShardId, Topology, check_shard_name, new_shard};
pub use upload::ENTRY_BYTES;
pub use version::Version;

//! The state that a shard's replicas agree on.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod catalog;
pub mod convert;
mod named_run;
mod plan;
mod ring;
mod topology;
mod version;

pub use catalog::Catalog;
pub use named_run::{NamedRun, PlanRef};
pub use plan::{ENTRY_BYTES, HashedPlan, PLAN_BYTES};
pub use ring::{SLOTS, ShardId, Slot};
pub use topology::{Topology, check_shard_name, new_shard, ring_owners};
pub use version::Version;

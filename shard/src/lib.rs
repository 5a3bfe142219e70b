//! The state that a shard's replicas agree on, as a deterministic state machine.
//!
//! A [`Shard`] holds all of it but the runs' bookings, which may be too many for memory. So its
//! boundary is two functions: [`needs`] says which runs a [`Command`] will use, and [`apply`]
//! decides the command once the node has loaded them. Time comes from the log, and nothing here
//! does I/O, so every replica that applies the same log comes to the same state and answers.
//!
//! [`look_up`] answers reads. [`records`] turns the state into the keys and values that
//! checkpoints, snapshots, moves and backups are made of, and [`convert`] defines their encoding.
//! Before you change what `apply` decides, read [`Version`].
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod answer;
mod apply;
mod catalog;
mod command;
pub mod convert;
mod declined;
mod find;
mod head;
mod key;
mod named_run;
mod plan;
mod read;
pub mod records;
mod ring;
mod screened;
mod state;
mod topology;

pub use answer::error as error_answer;
pub use apply::{Arrival, Command, Decided, Draft, Job, Slow, apply, needs};
pub use catalog::Catalog;
pub use find::{search_key, search_order};
pub use head::Head;
pub use key::{Key, Part, RecordKey};
pub use named_run::{NamedRun, PlanRef};
pub use plan::{ENTRY_BYTES, HashedPlan, PLAN_BYTES};
pub use railstock_stock::Version;
pub use read::{Lookup, Question, look_up};
pub use ring::{SLOTS, ShardId, Slot};
pub use screened::{Purpose, Screened};
pub use state::passengers::{CLAIMS, passenger_hash, passenger_key};
pub use state::{Clock, Excerpt, Feed, RunMap, Runs, Shard};
pub use topology::{REPLICAS, Topology, check_shard_name, new_shard, refound, ring_owners};

#[cfg(test)]
extern crate self as railstock_shard;
#[cfg(test)]
mod tests;

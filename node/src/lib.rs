//! One replica of one shard.
//!
//! `raft` agrees with the other replicas on a log, and applies it to the `state`: the shard, with a
//! cache of its runs over the last checkpoint. `replica` is the running whole, through which
//! commands are proposed. `service` answers routers and other nodes, and `tasks` is what a node
//! does unasked.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod clock;
mod condition;
mod config;
mod eligibility;
mod error;
mod identity;
mod jobs;
mod liveness;
mod monitor;
mod node;
mod pace;
mod raft;
mod replica;
mod service;
mod space;
mod state;
mod tasks;

pub use clock::Clock;
pub use config::{Config, Keeping};
pub use error::Error;
pub use monitor::Monitor;
pub use node::Node;

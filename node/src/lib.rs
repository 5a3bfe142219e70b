//! One replica of one shard.
//!
//! `state` is what the shard knows, and is changed only by log entries. `storage` keeps the log
//! and checkpoints of that state (`shelf`) on `disk`, and `raft` carries them between replicas.
//! `service` answers routers, and `duties` is what a node does unasked.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod blocking;
mod clock;
mod condition;
mod disk;
mod duties;
mod error;
mod feed;
mod fitness;
mod identity;
mod monitor;
mod node;
mod raft;
mod replica;
mod roster;
mod service;
mod shelf;
mod space;
mod state;
mod storage;

pub use clock::Clock;
pub use error::Error;
pub use monitor::Monitor;
pub use node::{Config, Keeping, Node};

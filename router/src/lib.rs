//! The public API. A router keeps nothing that it cannot fetch again.
//!
//! A call is let in (`gate`), checked (`fields`), resolved against the timetable (`view`), sent to the
//! shard that has its run (`shards`), and the answer is put in public terms (`render`, `failure`).
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod cluster;
mod console;
mod failure;
mod fields;
mod gate;
mod ids;
mod inventory;
mod limits;
mod metrics;
mod operations;
mod overview;
mod reflection;
mod render;
mod router;
mod server;
mod shards;
mod timetable;
mod view;
mod watch;

pub use cluster::backup::file::{BackupError, BackupReader};
pub use gate::{Tokens, TokensError};
pub use reflection::reflected;
pub use server::{Config, Server};

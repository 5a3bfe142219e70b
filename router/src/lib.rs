//! The public API. A router keeps nothing that it cannot fetch again.
//!
//! A call passes the `gate` and reaches one of the `services`. The service reads the `request`,
//! resolves it against the timetable's `view`, and has `dispatch` take it to the shard that owns
//! its run. A sale that spans runs goes through a `transaction`. The answer is put in public terms
//! by `render`, or is a `failure`. Only `server` knows all of these, since it puts them together.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod console;
mod dispatch;
mod failure;
mod fair_semaphore;
mod gate;
mod ids;
mod limits;
mod metrics;
mod reflection;
mod render;
mod request;
mod room;
#[cfg(test)]
mod samples;
mod seller;
mod server;
mod services;
mod transaction;
mod view;
mod views;
mod workers;

pub use gate::{Tokens, TokensError};
pub use limits::CACHE_BYTES;
pub use reflection::{from_json, reflected};
pub use server::{Config, Server};
pub use services::cluster::{BackupError, BackupReader};

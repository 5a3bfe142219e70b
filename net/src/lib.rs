//! How Railstock's processes reach each other and the world.
//!
//! [`Env`] is a process's only way to the wall clock, chance, sockets and threads. [`transport`]
//! builds gRPC connections on it. [`ShardClient`] finds a shard's leader from a copy of the catalog,
//! and calls it through the one [`Retry`] loop. Every such call fails with a [`CallError`].
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod catalog;
mod client;
mod connections;
mod env;
mod error;
mod exchange;
mod founding;
mod redirects;
mod retry;
pub mod traces;
pub mod transport;

pub use catalog::CatalogCopy;
pub use client::ShardClient;
pub use env::{
    CRASH_POINTS, Env, Listener, Panicked, Platform, Socket, System, block_in_place,
    connection_limit,
};
pub use error::CallError;
pub use exchange::NodeClient;
pub use founding::{Founded, FoundingError, found};
pub use redirects::Redirects;
pub use retry::Retry;

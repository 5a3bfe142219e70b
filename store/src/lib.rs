//! A node's durable storage.
//!
//! A [`Store`] is an ordered map that can be synced. [`SledStore`] keeps it in a data folder, and
//! [`MemoryStore`] is its twin for tests, which can lose power. [`Disk`] adds what their users share,
//! and [`Checkpoints`] builds atomic, incremental checkpoints on that.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod checkpoint;
mod disk;
mod memory;
mod sled;
mod store;

pub use self::checkpoint::{Checkpoint, CheckpointWriter, Checkpoints, Written};
pub use self::disk::{Bulk, Disk};
pub use self::memory::MemoryStore;
pub use self::sled::{SYNC_SECONDS, SledStore};
pub use self::store::{Change, Durability, Job, Store, corrupt, keys};

#[cfg(test)]
mod tests;

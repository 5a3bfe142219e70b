//! Atomic, incremental checkpoints that are read lazily.
//!
//! A record is stored under its key and the generation that wrote it, and is never overwritten. A
//! *directory* lists a group of records, and the manifest lists the directories, so writing the
//! manifest is the one atomic step. A [`Checkpoint`] is those lists in memory. What it names stays on
//! the disk for as long as it lives, so a record that is not there is damage.

mod checkpoints;
mod directory;
mod layout;
mod reader;
mod writer;

pub use self::checkpoints::Checkpoints;
pub use self::reader::Checkpoint;
pub use self::writer::{CheckpointWriter, Written};

#[cfg(test)]
mod tests;

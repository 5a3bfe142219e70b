//! Atomic, incremental checkpoints that are read lazily.
//!
//! Each generation packs what it writes into *blocks*, and nothing is overwritten. A *directory* says
//! where the records of a group lie, and the manifest lists the directories, so writing the manifest
//! is the one atomic step. A [`Checkpoint`] is those lists in memory. What it names stays on the disk
//! for as long as it lives, so a record that is not there is damage.

mod checkpoints;
mod compaction;
mod directory;
mod group;
mod layout;
mod reader;
mod writer;

pub use self::checkpoints::Checkpoints;
pub use self::reader::Checkpoint;
pub use self::writer::{CheckpointWriter, Written};

#[cfg(test)]
mod tests;

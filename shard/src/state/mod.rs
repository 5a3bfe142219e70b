//! The parts of a shard's state. Each keeps its own invariants, and notes which of its records the
//! next checkpoint must write.

pub(crate) mod catalog;
mod deleted;
mod feed;
mod index;
mod pause;
mod plans;
mod runs;
mod shard;
pub(crate) mod slots;
pub(crate) mod uploads;

pub use self::feed::{Excerpt, Feed};
pub(crate) use self::pause::Pause;
pub(crate) use self::runs::OwnedRun;
pub use self::runs::Runs;
pub use self::shard::Shard;

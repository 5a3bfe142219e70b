//! The parts of a shard's state. Each keeps its own invariants, and notes which of its records the
//! next checkpoint must write.

pub(crate) mod catalog;
mod clock;
mod deleted;
mod feed;
mod index;
pub(crate) mod passengers;
mod pause;
mod plans;
mod run_map;
mod runs;
mod shard;
pub(crate) mod slots;
pub(crate) mod uploads;

pub use self::clock::Clock;
pub use self::feed::{Excerpt, Feed};
pub(crate) use self::pause::Pause;
pub use self::run_map::RunMap;
pub use self::runs::Runs;
pub(crate) use self::runs::{OwnedRun, RunTable};
pub use self::shard::Shard;

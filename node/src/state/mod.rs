//! A replica's copy of its shard: the replicated [`Shard`](railstock_shard::Shard), the last
//! checkpoint, and a cache of the runs that the checkpoint has.
//!
//! Whatever needs the disk is done in two steps. Under the state's lock, it takes a handle to the
//! checkpoint and what has changed since. It then reads without the lock, and sees the state as it
//! was at the first step.

mod audit;
mod backlog;
mod cache;
mod following;
mod image;
mod indexing;
mod journal;
mod local;
mod lock;
mod reading;
mod search;
mod slow;
mod stored;

pub(crate) use self::audit::Audit;
pub(crate) use self::backlog::Backlog;
pub(crate) use self::following::stock_changes;
pub(crate) use self::image::{Image, add_change, add_record};
pub(crate) use self::indexing::tend_index;
pub(crate) use self::local::{State, needs_later_release};
pub(crate) use self::lock::StateLock;
pub(crate) use self::reading::Reading;
pub(crate) use self::stored::Loaded;

#[cfg(test)]
mod tests;

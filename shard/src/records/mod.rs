//! A shard's state as records: values in protobuf, under the keys of [`Key`](crate::Key).
//!
//! Checkpoints, snapshots, moves and backups are all made of the same records. The state notes which
//! of them have changed, so a checkpoint writes only those, and everything else is the last
//! checkpoint with those changes on top.

mod assembly;
mod export;
mod load;
mod save;

pub use self::assembly::Assembly;
pub(crate) use self::assembly::Unpacked;
pub use self::export::Export;
pub use self::load::load;
pub use self::save::{Changes, Edit, Selection, hash, mark_saved, take_changes, unsaved_counts};

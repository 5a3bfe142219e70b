//! Backups. `cut` pins every shard at one instant, `export` streams that as a file, `file` is the
//! format, and `restore` loads it into a new cluster.

mod cut;
mod export;
pub(super) mod file;
mod restore;

pub(super) use export::export;
pub(super) use restore::restore;

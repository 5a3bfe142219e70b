//! Backups. `cut` pins every shard at one instant, and `partial` pins whatever answers. `export`
//! streams either as a file, whose format is in `file`. `load` brings a file's runs to shards, for a
//! `restore` into a new cluster or for a rescue.

mod cut;
mod export;
pub(super) mod file;
pub(super) mod load;
mod partial;
mod restore;

pub(super) use export::export;
pub(super) use restore::restore;

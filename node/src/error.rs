//! Why a node stops. A fault that is local to one node stops it, so that replicas never diverge.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the data in {folder:?} is corrupt ({cause}) and will not be served. Move that folder \
         away and start this node again: it copies the shard from the other replicas. If the \
         shard has no other replica, rescue it from a backup"
    )]
    Corrupt { folder: PathBuf, cause: String },
    #[error("cannot use the data folder {folder:?}: {cause}")]
    Folder { folder: PathBuf, cause: String },
    #[error(
        "shard {shard} has been rescued on other nodes, so the data in {folder:?} is out of date. \
         Move that folder away and start this node again: it copies the shard from them"
    )]
    Superseded { shard: String, folder: PathBuf },
    #[error("the node has stopped, and nothing that it acknowledged is lost: {0}")]
    Stopped(String),
}

impl Error {
    pub(crate) fn opening(folder: &Path, error: &io::Error) -> Error {
        let (folder, cause) = (folder.to_owned(), error.to_string());
        match error.kind() {
            io::ErrorKind::InvalidData => Error::Corrupt { folder, cause },
            _ => Error::Folder { folder, cause },
        }
    }

    pub(crate) fn stopped(cause: impl Display) -> Error {
        Error::Stopped(cause.to_string())
    }
}

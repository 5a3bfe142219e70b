//! Watching the disk's free space. sled never recovers from a failed write, so a node must stop
//! writing before the disk is full.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{FallocateFlags, fallocate};

/// Deleted when the disk fills, so that a node can still vote, tick and restart after something
/// else has taken every last byte.
const BALLAST_BYTES: u64 = 8 << 20;
const BALLAST_FILE: &str = "BALLAST";

/// Room for a few of the largest log entries.
const FLOOR_BYTES: u64 = BALLAST_BYTES / 2;

pub(crate) struct Space {
    folder: PathBuf,
    /// Kept free for checkpoints and for what is already in the log.
    reserve_bytes: u64,
}

impl Space {
    pub(crate) fn new(folder: &Path, reserve_bytes: Option<u64>) -> io::Result<Space> {
        let default =
            (rustix::fs::statvfs(folder).map(|it| it.f_blocks * it.f_frsize)? / 16).min(512 << 20);
        let reserve_bytes = reserve_bytes.unwrap_or(default).max(2 * BALLAST_BYTES);
        Ok(Space { folder: folder.to_owned(), reserve_bytes })
    }

    pub(crate) fn free_bytes(&self) -> u64 {
        rustix::fs::statvfs(&self.folder).map_or(0, |it| it.f_bavail * it.f_frsize)
    }

    pub(crate) fn used_bytes(&self) -> u64 {
        let files = fs::read_dir(self.folder.join("sled")).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }

    /// Callers' writes are refused.
    pub(crate) fn is_full(&self) -> bool {
        self.free_bytes() < self.reserve_bytes
    }

    pub(crate) fn fits_a_checkpoint(&self) -> bool {
        self.free_bytes() >= self.reserve_bytes / 2
    }

    /// Less, so that a snapshot that did not fit can be removed.
    pub(crate) fn fits_a_sweep(&self) -> bool {
        self.free_bytes() >= self.reserve_bytes / 4
    }

    /// sled writes each byte a few times over before it collects the garbage.
    pub(crate) fn fits(&self, bytes: usize) -> bool {
        self.free_bytes() >= FLOOR_BYTES + 3 * bytes as u64
    }

    pub(crate) fn tend_ballast(&self) -> io::Result<()> {
        let (path, free) = (self.folder.join(BALLAST_FILE), self.free_bytes());
        match path.exists() {
            true if free < FLOOR_BYTES => fs::remove_file(path),
            false if free > self.reserve_bytes + BALLAST_BYTES => {
                Ok(fallocate(fs::File::create(path)?, FallocateFlags::empty(), 0, BALLAST_BYTES)?)
            }
            _ => Ok(()),
        }
    }
}

//! Watching the disk's free space. sled never recovers from a failed write, so a node must stop
//! writing before the disk is full.

use std::io;

use railstock_store::Disk;

/// The ballast is given up when the disk fills, so that a node can still vote, tick and restart
/// after something else has taken every last byte.
const BALLAST_BYTES: u64 = 8 << 20;

/// Room for a few of the largest log entries.
const FLOOR_BYTES: u64 = BALLAST_BYTES / 2;

#[derive(Clone)]
pub(crate) struct Space {
    disk: Disk,
    /// This much is kept free for checkpoints and for what is already in the log.
    reserve_bytes: u64,
}

impl Space {
    pub(crate) fn new(disk: Disk, reserve_bytes: Option<u64>) -> io::Result<Space> {
        let default = (disk.total_bytes()? / 16).min(512 << 20);
        Ok(Space { disk, reserve_bytes: reserve_bytes.unwrap_or(default).max(2 * BALLAST_BYTES) })
    }

    pub(crate) fn free_bytes(&self) -> u64 {
        self.disk.free_bytes()
    }

    pub(crate) fn used_bytes(&self) -> u64 {
        self.disk.used_bytes()
    }

    /// Whether callers' writes are refused.
    pub(crate) fn is_full(&self) -> bool {
        self.free_bytes() < self.reserve_bytes
    }

    pub(crate) fn fits_a_checkpoint(&self) -> bool {
        self.free_bytes() >= self.reserve_bytes / 2
    }

    /// A sweep needs less, so that a snapshot that did not fit can be removed.
    pub(crate) fn fits_a_sweep(&self) -> bool {
        self.free_bytes() >= self.reserve_bytes / 4
    }

    /// sled writes each byte a few times over before it collects the garbage.
    pub(crate) fn fits(&self, bytes: usize) -> bool {
        self.free_bytes() >= FLOOR_BYTES + 3 * bytes as u64
    }

    pub(crate) fn tend_ballast(&self) -> io::Result<()> {
        match self.free_bytes() {
            ..FLOOR_BYTES => self.disk.set_ballast(None),
            free if free > self.reserve_bytes + BALLAST_BYTES => {
                self.disk.set_ballast(Some(BALLAST_BYTES))
            }
            _ => Ok(()),
        }
    }
}

//! A backup pauses writes on every shard before it exports any, so that there is one instant at
//! which all of them are as they were exported.

use crate::declined::{Declined, refused};

/// Far more backups than can run while one of them has a message in flight.
const RESUMED_KEPT: usize = 256;

#[derive(Default)]
pub(crate) struct Pause {
    /// The backup for which writes are paused.
    pub(crate) backup: Option<u64>,
    /// The latest backups whose pause has ended, oldest first.
    pub(crate) resumed: Vec<u64>,
}

impl Pause {
    pub(crate) fn is_on(&self) -> bool {
        self.backup.is_some()
    }

    pub(crate) fn check_off(&self) -> Result<(), Declined> {
        if self.is_on() { Err(Declined::Busy) } else { Ok(()) }
    }

    pub(crate) fn begin(&mut self, backup: u64) -> Result<(), Declined> {
        // A late duplicate would hide the writes that came in between.
        if self.resumed.contains(&backup) {
            return Err(refused("that backup's pause has ended"));
        }
        if *self.backup.get_or_insert(backup) == backup { Ok(()) } else { Err(Declined::Busy) }
    }

    pub(crate) fn end(&mut self, backup: u64) {
        self.backup.take_if(|paused_for| *paused_for == backup);
        if !self.resumed.contains(&backup) {
            self.resumed.push(backup);
            self.resumed.drain(..self.resumed.len().saturating_sub(RESUMED_KEPT));
        }
    }
}

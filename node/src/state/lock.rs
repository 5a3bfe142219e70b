//! The state's lock. While one entry takes long, the tasks that wait for it must not use up the
//! runtime's threads, or Raft's heartbeats would stop and the shard would lose its leader.

use std::time::Duration;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use railstock_net::block_in_place;

use super::State;

/// Handing a thread's other tasks over costs more than the usual wait.
const USUAL_WAIT: Duration = Duration::from_millis(20);

pub(crate) struct StateLock(RwLock<State>);

impl StateLock {
    pub(crate) fn new(state: State) -> StateLock {
        StateLock(RwLock::new(state))
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, State> {
        self.0.try_read_for(USUAL_WAIT).unwrap_or_else(|| block_in_place(|| self.0.read()))
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.0.try_write_for(USUAL_WAIT).unwrap_or_else(|| block_in_place(|| self.0.write()))
    }
}

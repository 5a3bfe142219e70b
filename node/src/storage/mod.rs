//! openraft's storage, on the disk: the log is the write path, and checkpoints let it be trimmed.

mod log;
mod machine;

use std::io;

pub(crate) use self::log::Log;
pub(crate) use self::machine::{Machine, Transfer};
use crate::disk::Disk;
use crate::error::corrupt;

/// Reads and checks what a start needs. It blocks.
pub(crate) fn open(disk: &Disk, budget_bytes: u64) -> io::Result<(Log, Machine)> {
    let (log, machine) = (Log::open(disk.clone())?, Machine::open(disk.clone(), budget_bytes)?);
    let applied = machine.state().read().position.applied.map(|id| id.index);
    if log.purged_index() > applied {
        return Err(corrupt("the log begins after the checkpoint ends"));
    }
    Ok((log, machine))
}

#[cfg(test)]
mod tests {
    use openraft::StorageError;
    use openraft::testing::log::{StoreBuilder, Suite};
    use tempfile::TempDir;

    use super::*;
    use crate::raft::Types;

    struct OnSled;

    impl StoreBuilder<Types, Log, Machine, TempDir> for OnSled {
        async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
            let dir = tempfile::tempdir().unwrap();
            let (log, machine) = open(&Disk::open(dir.path()).unwrap(), 0).unwrap();
            Ok((dir, log, machine))
        }
    }

    #[tokio::test]
    async fn passes_openrafts_storage_suite() {
        Suite::test_all(OnSled).await.unwrap();
    }
}

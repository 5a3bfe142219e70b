//! Opening openraft's storage: the log, which is the write path, and the checkpoint that it follows.

use std::io;

use railstock_net::Env;
use railstock_store::{Disk, corrupt};

use super::log::Log;
use super::machine::Machine;

/// Reads and checks what a start needs. It blocks.
pub(crate) fn open_storage(
    env: &Env,
    disk: &Disk,
    budget_bytes: u64,
) -> io::Result<(Log, Machine)> {
    let log = Log::open(env.clone(), disk.clone())?;
    let machine = Machine::open(env.clone(), disk.clone(), budget_bytes)?;
    let applied = machine.read().shard.position.applied.map(|id| id.index);
    if log.purged_index() > applied {
        return Err(corrupt("the log begins after the checkpoint ends"));
    }
    Ok((log, machine))
}

#[cfg(test)]
mod tests {
    use openraft::StorageError;
    use openraft::testing::log::{StoreBuilder, Suite};
    use railstock_store::SledStore;
    use tempfile::TempDir;

    use super::*;
    use crate::raft::types::Types;

    struct OnSled;

    impl StoreBuilder<Types, Log, Machine, TempDir> for OnSled {
        async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
            let dir = tempfile::tempdir().unwrap();
            let store = SledStore::open(dir.path(), 1).unwrap();
            let (log, machine) = open_storage(&Env::default(), &Disk::new(store), 0).unwrap();
            Ok((dir, log, machine))
        }
    }

    #[tokio::test]
    async fn passes_openrafts_storage_suite() {
        Suite::test_all(OnSled).await.unwrap();
    }
}

//! Keeps the log short: checkpoints the state, then drops the entries that the checkpoint covers.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use crate::replica::Replica;

const PERIOD: Duration = Duration::from_millis(200);

pub(super) async fn run(replica: &Replica) -> Infallible {
    let checkpoint_bytes = replica.config.checkpoint_bytes;
    loop {
        tokio::time::sleep(PERIOD).await;
        let metrics = replica.metrics();
        let index = |id: Option<crate::raft::LogId>| id.map(|id| id.index);
        let checkpointed = index(metrics.snapshot);

        // These fail only if Raft has stopped, which stops the node.
        let overdue =
            replica.log.index_before_last(checkpoint_bytes).min(index(metrics.last_applied));
        if overdue > checkpointed && replica.space.fits_a_checkpoint() {
            replica.raft.trigger().snapshot().await.ok();
        }
        // A replica that is only a little behind should not need a snapshot.
        let spent = replica.log.index_before_last(checkpoint_bytes / 2).min(checkpointed);
        if let Some(spent) = spent.filter(|_| spent > index(metrics.purged)) {
            replica.raft.trigger().purge_log(spent).await.ok();
        }
    }
}

/// Removes the records that a reader kept beyond their checkpoint, or that a crash left.
pub(super) async fn sweep(replica: &Replica) -> io::Result<Infallible> {
    loop {
        tokio::time::sleep(PERIOD).await;
        if replica.space.fits_a_checkpoint() {
            let machine = replica.machine.clone();
            tokio::task::spawn_blocking(move || machine.sweep()).await??;
        }
    }
}

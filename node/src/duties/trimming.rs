//! Keeps the log short: checkpoints the state, then drops the entries that the checkpoint covers.

use std::convert::Infallible;
use std::io;
use std::time::{Duration, Instant};

use crate::replica::Replica;
use crate::state::Backlog;

const PERIOD: Duration = Duration::from_millis(200);
/// On a quiet shard too, runs leave memory and the disk only after a checkpoint.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5 * 60);
/// With a tiny budget, the node would otherwise do little but write checkpoints.
const CROWDED_INTERVAL: Duration = Duration::from_secs(3);

pub(super) async fn run(replica: &Replica) -> Infallible {
    let checkpoint_bytes = replica.config.checkpoint_bytes;
    let mut last = Instant::now();
    loop {
        tokio::time::sleep(PERIOD).await;
        let metrics = replica.metrics();
        let index = |id: Option<crate::raft::LogId>| id.map(|id| id.index);
        let checkpointed = index(metrics.snapshot);

        // These fail only if Raft has stopped, which stops the node.
        let overdue =
            replica.log.index_before_last(checkpoint_bytes).min(index(metrics.last_applied));
        let wanted = match replica.machine.backlog() {
            Backlog::Slight => last.elapsed() > CHECKPOINT_INTERVAL,
            Backlog::Small => last.elapsed() > CROWDED_INTERVAL,
            _ => true,
        };
        let overdue = if wanted { index(metrics.last_applied) } else { overdue };
        if overdue > checkpointed && replica.space.fits_a_checkpoint() {
            last = Instant::now();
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
        if replica.space.fits_a_sweep() {
            let machine = replica.machine.clone();
            tokio::task::spawn_blocking(move || machine.sweep()).await??;
        }
    }
}

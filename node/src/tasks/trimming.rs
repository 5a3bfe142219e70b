//! Keeps the log short: checkpoints the state, then drops the entries that the checkpoint covers.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::time::Duration;

use tokio::time::Instant;

use crate::raft::index;
use crate::replica::Replica;
use crate::state::Backlog;

const PERIOD: Duration = Duration::from_millis(200);
/// On a quiet shard too, runs leave memory and the disk only after a checkpoint.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5 * 60);
/// With a tiny budget, the node would otherwise do little but write checkpoints.
const CROWDED_INTERVAL: Duration = Duration::from_secs(3);
/// The most log that is kept, in memory too, for a replica that is catching up.
const CATCH_UP_BYTES: u64 = 256 << 20;

/// The live replicas that have needed a snapshot, and have not yet caught up.
///
/// The log must wait for them. Otherwise on a busy shard it has moved on by the time that their
/// snapshot is installed, and they need another, for ever.
#[derive(Default)]
struct Stragglers(BTreeSet<u64>);

impl Stragglers {
    /// How much of the `spent` log none of them needs. Each replica comes with the last index that
    /// it has.
    fn spare(
        &mut self,
        live: &[(u64, Option<u64>)],
        purged: Option<u64>,
        spent: Option<u64>,
    ) -> Option<u64> {
        let straggles =
            |(id, has): &&(u64, _)| *has < purged || (self.0.contains(id) && *has < spent);
        let stragglers: Vec<_> = live.iter().filter(straggles).collect();
        self.0 = stragglers.iter().map(|(id, _)| *id).collect();
        stragglers.iter().map(|(_, has)| *has).fold(spent, Option::min)
    }
}

pub(super) async fn run(replica: &Replica) -> Infallible {
    let checkpoint_bytes = replica.config.checkpoint_bytes;
    let (mut last, mut stragglers) = (Instant::now(), Stragglers::default());
    loop {
        tokio::time::sleep(PERIOD).await;
        let metrics = replica.metrics();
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
        let present = replica.liveness.live();
        let live = metrics.replication.iter().flatten();
        let live = live.filter(|(id, _)| present.iter().any(|heard| heard.member.id == **id));
        let live: Vec<_> = live.map(|(id, matched)| (*id, index(*matched))).collect();
        let spare = stragglers.spare(&live, index(metrics.purged), spent);
        let spent = match spare < spent {
            true => spare.max(replica.log.index_before_last(CATCH_UP_BYTES).min(spent)),
            false => spent,
        };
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
            replica.env.blocking(move || machine.sweep()).await??;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_waits_for_a_replica_from_its_snapshot_until_it_has_caught_up() {
        let mut stragglers = Stragglers::default();
        let mut spare =
            |has, purged, spent| stragglers.spare(&[(7, has)], Some(purged), Some(spent));
        assert_eq!(spare(None, 10, 50), None, "its snapshot is on the way");
        assert_eq!(spare(Some(55), 10, 90), Some(55), "it has installed it");
        assert_eq!(spare(Some(95), 55, 90), Some(90), "it has caught up");
        assert_eq!(spare(Some(95), 90, 200), Some(200), "it is merely behind");
        assert_eq!(spare(Some(95), 200, 300), Some(95), "it needs another snapshot");
        assert_eq!(stragglers.spare(&[], Some(200), Some(300)), Some(300), "it is gone");
    }
}

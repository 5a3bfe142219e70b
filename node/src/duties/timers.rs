//! The leader moves the shard's time on when something falls due, even if nobody is calling.

use std::time::{Duration, Instant};

use railstock_net::CallError;
use railstock_proto::internal::command::{Found, Kind};

use crate::replica::Replica;

/// A backup takes its cut well within this, unless its router has died.
const PAUSE_LIMIT: Duration = Duration::from_secs(5);

pub(super) async fn tick(replica: &Replica) -> Result<(), CallError> {
    let founded = replica.state().is_founded();
    if !founded && let Some(shard) = replica.identity.shard() {
        let topology = replica.cluster.topology().map(|topology| topology.to_wire());
        replica.propose(Kind::Found(Found { shard: shard.0, topology })).await?;
    }
    let now = replica.now();
    let is_due = || replica.state().next_due().is_some_and(|due| due <= now);
    while is_due() {
        replica.tick_to(now).await?;
    }
    Ok(())
}

/// `seen` is the backup for which writes were paused at the last look, and since when.
pub(super) async fn end_long_pause(
    replica: &Replica,
    seen: &mut Option<(u64, Instant)>,
) -> Result<(), CallError> {
    let paused_for = replica.state().paused_for();
    match (paused_for, *seen) {
        (Some(backup), Some((same, since))) if backup == same => {
            if since.elapsed() > PAUSE_LIMIT {
                tracing::warn!("a backup did not finish its cut; selling again");
                replica.propose(Kind::ResumeWrites(backup)).await?;
            }
        }
        _ => *seen = paused_for.map(|backup| (backup, Instant::now())),
    }
    Ok(())
}

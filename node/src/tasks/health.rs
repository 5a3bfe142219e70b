//! Says when the node's own condition changes, and steps aside if another could sell in its place.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use railstock_net::CallError;
use railstock_proto::internal as pb;

use crate::condition::doubts_time;
use crate::replica::Replica;

const PERIOD: Duration = Duration::from_millis(100);
/// A sound voter has every log entry that is this old.
const LAG: Duration = Duration::from_secs(2);

pub(super) async fn watch(replica: &Replica) -> Infallible {
    let (mut led, mut was_full, mut was_drained) = (false, false, false);
    let mut doubted_time = false;
    loop {
        if let Err(error) = replica.space.tend_ballast() {
            tracing::debug!(%error, "cannot keep ballast");
        }
        let changed = |was: &mut bool, is: bool| (std::mem::replace(was, is) != is).then_some(is);
        match changed(&mut led, replica.raft.is_leader()) {
            Some(true) => tracing::info!("leading the shard"),
            Some(false) => tracing::info!("no longer leading the shard"),
            None => {}
        }
        let free_bytes = replica.space.free_bytes();
        match changed(&mut was_full, replica.space.is_full()) {
            Some(true) => tracing::warn!(free_bytes, "the disk is nearly full; refusing writes"),
            Some(false) => tracing::info!(free_bytes, "the disk has room again"),
            None => {}
        }
        if changed(&mut doubted_time, doubts_time(replica)) == Some(true) {
            tracing::warn!("the time is in doubt; see `railstock cluster status`");
        }
        if changed(&mut was_drained, is_drained(replica)) == Some(true) {
            tracing::info!("this shard is drained; stop this node and remove its data folder");
        }
        tokio::time::sleep(PERIOD).await;
    }
}

pub(super) async fn age_log(replica: &Replica) -> Infallible {
    loop {
        let end = replica.metrics().last_log_index.unwrap_or_default();
        tokio::time::sleep(LAG).await;
        replica.old_log_index.store(end, Relaxed);
    }
}

fn is_drained(replica: &Replica) -> bool {
    replica.identity.shard().zip(replica.cluster.topology()).is_some_and(|(id, topology)| {
        topology.shard(id).is_some_and(|shard| shard.state() == pb::ShardState::Drained)
    })
}

pub(super) async fn step_aside_if_ineligible(replica: &Replica) -> Result<(), CallError> {
    let astray =
        replica.eligibility.check_clock().is_err() && replica.eligibility.clock_is_astray();
    let full = replica.space.is_full();
    if (full || astray)
        && let Some(successor) = replica.eligibility.successor()
    {
        tracing::warn!(disk_full = full, clock_astray = astray, "unfit to lead");
        replica.eligibility.transfer_lead(successor).await;
    }
    Ok(())
}

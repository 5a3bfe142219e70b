//! The leader moves the shard's time on when something falls due, even if nobody is calling.

use std::time::Duration;

use railstock_net::CallError;
use railstock_proto::internal::command::{Found, Kind, SetClock};
use railstock_shard::Clock;

use crate::replica::Replica;

/// A backup takes its cut well within this, unless its router has died.
const PAUSE_LIMIT: Duration = Duration::from_secs(5);

pub(super) async fn tick(replica: &Replica) -> Result<(), CallError> {
    let founded = replica.shard().is_founded();
    if !founded && let Some(shard) = replica.identity.shard() {
        let topology = replica.cluster.topology().map(|topology| topology.to_wire());
        replica.propose(Kind::Found(Found { shard: shard.0, topology })).await?;
    }
    let clock = || replica.machine.summary().clock;
    if clock().is_undone_by(replica.clock.now()) {
        replica.propose(Kind::SetClock(SetClock { automatic: true })).await?;
        tracing::warn!("the clock has come back from a leap, and the shard's time with it");
    }
    if replica.now() >= clock().now() + Clock::IDLE_TICK {
        replica.tick().await?;
    }
    // If a tick leaves the first timer as it was, that is waiting for a job.
    let mut last = None;
    loop {
        let now = replica.now();
        let due = replica.shard().next_due().filter(|due| *due <= now);
        let first = due.map(|due| (due, replica.shard().timers(now).next()));
        if first.is_none() || std::mem::replace(&mut last, first) == first {
            return Ok(());
        }
        replica.jobs.start_for_timers(&replica.machine, now);
        replica.tick().await?;
    }
}

pub(super) async fn end_long_pause(replica: &Replica) -> Result<(), CallError> {
    let Some(backup) = replica.shard().paused_for() else { return Ok(()) };
    let mut commands = replica.machine.watch_commands();
    let resumed = async {
        while replica.shard().paused_for() == Some(backup) {
            commands.changed().await.ok();
        }
    };
    if tokio::time::timeout(PAUSE_LIMIT, resumed).await.is_err() {
        tracing::warn!("a backup did not finish its cut; selling again");
        replica.propose(Kind::ResumeWrites(backup)).await?;
    }
    Ok(())
}

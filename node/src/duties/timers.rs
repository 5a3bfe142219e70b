//! The leader moves the shard's time on when something falls due, even if nobody is calling.

use std::convert::Infallible;
use std::time::Duration;

use railstock_proto::internal::command::{Found, Kind};
use tonic::Status;

use crate::replica::Replica;

const PERIOD: Duration = Duration::from_millis(50);

pub(super) async fn run(replica: &Replica) -> Infallible {
    let mut led = false;
    loop {
        let leads = replica.raft.is_leader();
        if leads != std::mem::replace(&mut led, leads) {
            tracing::info!("{} the shard", if leads { "leading" } else { "no longer leading" });
        }
        if leads && let Err(status) = step(replica).await {
            tracing::debug!(cause = status.message(), "could not tick");
        }
        tokio::time::sleep(PERIOD).await;
    }
}

async fn step(replica: &Replica) -> Result<(), Status> {
    let founded = replica.state().is_founded();
    if !founded && let Some(shard) = replica.identity.shard() {
        let topology = replica.cluster.topology().map(|topology| topology.to_wire());
        replica.propose(Kind::Found(Found { shard: shard.0, topology })).await?;
    }
    let now = replica.now();
    let due = replica.state().next_due().is_some_and(|due| due <= now);
    if due {
        replica.tick_to(now).await?;
    }
    Ok(())
}

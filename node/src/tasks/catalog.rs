//! Keeping the node's copy of the catalog, and finding the node's place in it.

use std::convert::Infallible;
use std::io;

use railstock_shard::{ShardId, Topology};

use crate::raft::wire;
use crate::replica::Replica;

/// On the first shard, the node's copy comes straight from its own state.
pub(super) async fn publish(replica: &Replica) -> Infallible {
    let mut commands = replica.machine.watch_commands();
    loop {
        let catalog = replica.shard().catalog().clone();
        replica.cluster.catalog.offer(catalog);
        commands.changed().await.ok();
    }
}

/// Stores each new catalog, so that routers can start while the first shard is down.
pub(super) async fn keep(replica: &Replica) -> io::Result<Infallible> {
    let mut changes = replica.cluster.catalog.watch();
    loop {
        let catalog = changes.borrow_and_update().clone();
        replica.identity.store_catalog(catalog.clone()).await?;
        if let Some(topology) = &catalog.topology {
            take_place(replica, topology).await?;
        }
        changes.changed().await.ok();
    }
}

async fn take_place(replica: &Replica, topology: &Topology) -> io::Result<()> {
    let identity = &replica.identity;
    let shard = match identity.shard() {
        Some(id) => topology.shard(id),
        None => topology.shard_named(&identity.shard_name),
    };
    let Some(shard) = shard else { return Ok(()) };
    replica.check_not_superseded()?;
    if identity.shard().is_none() || identity.incarnation() < shard.incarnation {
        identity.join(topology.recipient(ShardId(shard.id))).await?;
        tracing::info!(cluster = format!("{:016x}", topology.cluster_id), "joined the cluster");
    }
    // Every founder offers the same membership, and Raft ignores it once it has a log or a vote.
    if shard.founders.iter().any(|founder| founder.id == identity.node_id)
        && !replica.raft.is_initialized().await.unwrap_or(true)
    {
        replica.raft.initialize(wire::nodes_from(&shard.founders)).await.ok();
    }
    Ok(())
}

//! What the cluster's calls read from a topology.

use railstock_net::ShardClient;
use railstock_proto::{api, internal as pb};
use railstock_shard::Topology;
use railstock_shard::convert::Malformed;

/// The topology as it stood at an entry of the first shard. The router's copy catches up with it,
/// so that every shard in it can be called.
pub(super) fn topology_at(
    client: &ShardClient,
    outcome: pb::Outcome,
) -> Result<Topology, Malformed> {
    let topology = Topology::try_from(outcome.topology.unwrap_or_default())?;
    client.catalog.offer(topology.clone().into());
    Ok(topology)
}

pub(super) fn shard_name(topology: &Topology, id: u32) -> String {
    let shard = topology.shards.iter().find(|shard| shard.id == id);
    shard.map_or_else(|| format!("#{id}"), |shard| shard.name.clone())
}

pub(super) fn shard_state(shard: &pb::Shard) -> api::ShardState {
    match shard.state() {
        pb::ShardState::Unspecified => api::ShardState::Unspecified,
        pb::ShardState::Active => api::ShardState::Active,
        pb::ShardState::Draining => api::ShardState::Draining,
        pb::ShardState::Drained => api::ShardState::Drained,
    }
}

/// The field has the id of the backup that is being restored, and is unset otherwise.
pub(super) fn is_restoring(topology: &Topology) -> bool {
    topology.restoring != 0
}

//! What the cluster's calls read from a topology.

use railstock_net::ShardClient;
use railstock_proto::internal::command::{Kind, Tick};
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::Malformed;
use railstock_shard::{ShardId, Topology};
use tokio::time::Instant;

use crate::failure::{Outcome, Reason};
use crate::limits::MAX_TIMEOUT;

/// A restore or a rescue has no deadline as a whole, so each of its steps gets one.
pub(super) fn step_deadline() -> Instant {
    Instant::now() + MAX_TIMEOUT
}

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

/// The topology as the first shard has it now. In the router's copy, a name might still mean an
/// earlier shard.
pub(super) async fn latest(client: &ShardClient, deadline: Instant) -> Outcome<Topology> {
    edit(client, Kind::Tick(Tick::default()), deadline).await
}

/// Returns the topology that a command to the first shard leaves.
pub(super) async fn edit(
    client: &ShardClient,
    command: Kind,
    deadline: Instant,
) -> Outcome<Topology> {
    Ok(topology_at(client, client.commit(ShardId::FIRST, command, deadline).await?)?)
}

pub(super) fn last_named<'a>(topology: &'a Topology, name: &str) -> Outcome<&'a pb::Shard> {
    topology.shards.iter().rfind(|shard| shard.name == name).ok_or_else(|| {
        let names: Vec<_> = topology.serving().map(|shard| shard.name.as_str()).collect();
        let names = names.join(", ");
        Reason::UnknownShard.because(format_args!("{name:?} is not among the shards: {names}"))
    })
}

/// As [`last_named`], for a shard that still has nodes.
pub(super) fn serving<'a>(topology: &'a Topology, name: &str) -> Outcome<&'a pb::Shard> {
    let shard =
        Some(last_named(topology, name)?).filter(|it| it.state() != pb::ShardState::Drained);
    shard.ok_or_else(|| Reason::WrongState.because(format_args!("shard {name} has been drained")))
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

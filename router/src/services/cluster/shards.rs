//! What an operator does to one shard, by its name.

use railstock_net::ShardClient;
use railstock_proto::internal::command::{Drain, Kind, SetClock, Tick};
use railstock_proto::{api, internal as pb};
use railstock_shard::{ShardId, Topology};
use railstock_stock::Time;
use tokio::time::Instant;

use super::topology::{shard_state, topology_at};
use crate::failure::{Outcome, Reason};
use crate::render::timestamp;

/// Takes a shard off the ring. The nodes do the rest by themselves.
pub(super) async fn drain(
    client: &ShardClient,
    name: &str,
    deadline: Instant,
) -> Outcome<api::DrainShardResponse> {
    let commit = async |command| -> Outcome<Topology> {
        Ok(topology_at(client, client.commit(ShardId::FIRST, command, deadline).await?)?)
    };
    // In the router's copy, the name might still mean an earlier shard.
    let mut topology = commit(Kind::Tick(Tick::default())).await?;
    let shard = last_named(&topology, name)?;
    if shard.state() == pb::ShardState::Active {
        topology = commit(Kind::Drain(Drain { shard: shard.id })).await?;
        tracing::info!(shard = name, "draining");
    }
    let shard = last_named(&topology, name)?;
    let (state, slots) = (shard_state(shard).into(), topology.slots_of(shard));
    Ok(api::DrainShardResponse { state, slots })
}

/// It needs no other shard, since the first may be the one whose time is wrong.
pub(super) async fn set_clock(
    client: &ShardClient,
    topology: &Topology,
    name: &str,
    deadline: Instant,
) -> Outcome<api::SetClockResponse> {
    let shard = ShardId(last_named(topology, name)?.id);
    let outcome =
        client.commit(shard, Kind::SetClock(SetClock { automatic: false }), deadline).await?;
    tracing::info!(shard = name, "set a shard's time by its leader's clock");
    Ok(api::SetClockResponse { time: Some(timestamp(Time(outcome.now))) })
}

fn last_named<'a>(topology: &'a Topology, name: &str) -> Outcome<&'a pb::Shard> {
    topology.shards.iter().rfind(|shard| shard.name == name).ok_or_else(|| {
        let names: Vec<_> = topology.serving().map(|shard| shard.name.as_str()).collect();
        let names = names.join(", ");
        Reason::UnknownShard.because(format_args!("{name:?} is not among the shards: {names}"))
    })
}

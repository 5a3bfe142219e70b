//! What an operator does to one shard, by its name.

use railstock_net::ShardClient;
use railstock_proto::internal::command::{Drain, Kind, SetClock, SetReplicas};
use railstock_proto::{api, internal as pb};
use railstock_shard::{REPLICAS, ShardId, Topology};
use railstock_stock::Time;
use tokio::time::Instant;

use super::topology::{edit, last_named, latest, serving, shard_state};
use crate::failure::Outcome;
use crate::limits::LABEL_BYTES;
use crate::render::timestamp;
use crate::request::fields;

/// Takes a shard off the ring. The nodes do the rest by themselves.
pub(super) async fn drain(
    client: &ShardClient,
    name: &str,
    deadline: Instant,
) -> Outcome<api::DrainShardResponse> {
    let mut topology = latest(client, deadline).await?;
    let shard = last_named(&topology, name)?;
    if shard.state() == pb::ShardState::Active {
        topology = edit(client, Kind::Drain(Drain { shard: shard.id }), deadline).await?;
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

/// The shard's leader does the rest by itself.
pub(super) async fn set_replicas(
    client: &ShardClient,
    request: &api::SetReplicasRequest,
    deadline: Instant,
) -> Outcome<()> {
    let (name, replicas) =
        (fields::required("shard", &request.shard, LABEL_BYTES)?, request.replicas);
    if !REPLICAS.contains(&(replicas as usize)) {
        return Err(fields::invalid("replicas", "must be 1, 3 or 5"));
    }
    fields::at_most("keep", request.keep.len(), replicas as usize, "addresses")?;
    let topology = latest(client, deadline).await?;
    let shard = serving(&topology, name)?;
    let id_of = |address: &String| {
        let member = shard.members.iter().find(|member| member.address == *address);
        let stranger = || {
            fields::invalid(
                "keep",
                format_args!("has {address:?}, which is no node of shard {name}"),
            )
        };
        member.map(|member| member.id).ok_or_else(stranger)
    };
    let preferred = request.keep.iter().map(id_of).collect::<Outcome<_>>()?;
    edit(client, Kind::SetReplicas(SetReplicas { shard: shard.id, replicas, preferred }), deadline)
        .await?;
    tracing::info!(shard = name, replicas, "set a shard's number of replicas");
    Ok(())
}

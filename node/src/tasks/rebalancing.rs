//! The first shard's leader takes in new shards, and brings the slot table toward the ring in
//! small moves, each of which pauses only its own runs.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::{AddShard, EndMove, Kind, Tick};
use railstock_shard::{ShardId, Slot, Topology, Version};
use tokio::time::Instant;

use crate::replica::Replica;

/// These bound how long a move keeps its runs frozen.
const MOVE_BYTES: u64 = 256 << 10;
const MOVE_SLOTS: usize = 256;

const TIMEOUT: Duration = Duration::from_secs(1);

pub(super) async fn step(replica: &Replica) -> Result<(), CallError> {
    let topology = replica.shard().catalog().topology.clone();
    let Some(topology) = topology else { return Ok(()) };
    if let Some(shard) = complete_new_shard(replica, &topology) {
        tracing::info!(shard = shard.name, "adding a shard");
        return replica.propose(Kind::AddShard(shard)).await.map(drop);
    }
    // One shard that is down must not hold up the moves between others.
    let (ended, begun) = tokio::join!(
        join_all(topology.moves.iter().map(|r#move| advance(replica, r#move))),
        begin_moves(replica, &topology),
    );
    ended.into_iter().chain([begun]).collect()
}

/// A shard that is not in the catalog, all of whose replicas are waiting and have the right time.
fn complete_new_shard(replica: &Replica, topology: &Topology) -> Option<AddShard> {
    let usual_size = topology.replicas(ShardId::FIRST);
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for presence in replica.waiting_nodes().into_iter().filter(|node| !node.clock_astray) {
        by_name.entry(presence.shard_name.clone()).or_default().push(presence);
    }
    by_name.into_iter().find_map(|(name, nodes)| {
        let asked = nodes.iter().map(|node| node.replicas as usize).max().filter(|size| *size > 0);
        let founders = nodes.get(..asked.unwrap_or(usual_size))?;
        Some(AddShard {
            name,
            founders: founders.iter().filter_map(|n| n.member.clone()).collect(),
            supported_version: founders.iter().map(|node| node.supported_version).min()?,
        })
    })
}

async fn advance(replica: &Replica, r#move: &pb::Move) -> Result<(), CallError> {
    let (source, freeze) = (ShardId(r#move.source), Kind::Freeze(r#move.clone()));
    let released = replica.cluster.commit(source, freeze, Instant::now() + TIMEOUT).await?;
    replica.env.crash_point("move-released");
    let end = EndMove { number: r#move.number, feed_end: released.feed_end };
    replica.propose(Kind::EndMove(end)).await?;
    replica.env.crash_point("move-ended");
    Ok(())
}

async fn begin_moves(replica: &Replica, topology: &Topology) -> Result<(), CallError> {
    let mut misplaced = BTreeMap::<_, Vec<_>>::new();
    for (slot, wanted) in Slot::all().zip(topology.wanted_owners()) {
        if topology.owner(slot) != *wanted {
            misplaced.entry((topology.owner(slot), *wanted)).or_default().push(slot);
        }
    }
    let mut busy: Vec<_> = topology.moves.iter().flat_map(|m| [m.source, m.target]).collect();
    let mut outcome = Ok(());
    for ((source, target), slots) in misplaced {
        if !busy.contains(&source.0) && !busy.contains(&target.0) {
            match begin(replica, source, target, slots).await {
                Ok(()) => busy.extend([source.0, target.0]),
                Err(error) => outcome = Err(error),
            }
        }
    }
    outcome
}

async fn begin(
    replica: &Replica,
    source: ShardId,
    target: ShardId,
    slots: Vec<Slot>,
) -> Result<(), CallError> {
    let deadline = Instant::now() + TIMEOUT;
    let weights = replica.cluster.on_leader(source, deadline, |mut node, recipient| async move {
        node.weigh_slots(pb::WeighSlotsRequest { recipient }).await
    });
    let weights = weights.await?.bytes;
    // Frozen slots wait for the target, so see first that it can write, and can read the runs.
    let ticked = replica.cluster.commit(target, Kind::Tick(Tick::default()), deadline).await?;
    if Version::from_wire(ticked.version) < replica.shard().version() {
        return Err(CallError::unavailable("the target's version has not risen yet"));
    }

    let mut bytes = 0;
    let slots = slots.into_iter().take(MOVE_SLOTS).take_while(|slot| {
        let room = bytes < MOVE_BYTES;
        bytes += weights.get(slot.index()).unwrap_or(&0);
        room
    });
    let slots = slots.map(|slot| slot.number().into()).collect();
    let r#move = pb::Move { number: 0, source: source.0, target: target.0, slots };
    if replica.propose(Kind::BeginMove(r#move)).await?.verdict() == pb::Verdict::Done {
        replica.env.crash_point("move-begun");
    }
    Ok(())
}

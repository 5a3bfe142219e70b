//! Makes the catalog again when the first shard is lost. Every node has a copy, which may lack the
//! last steps of moves. Each other shard knows what became of the slots that it has had.

use std::time::Duration;

use futures::future::join_all;
use railstock_net::ShardClient;
use railstock_proto::internal as pb;
use railstock_shard::{SLOTS, ShardId, Topology};
use tokio::time::Instant;

use crate::failure::{Failure, Outcome};
use crate::services::cluster::nodes::Node;

/// It outlasts an election.
const ACCOUNT_TIMEOUT: Duration = Duration::from_secs(5);
/// The new numbers of versions and of moves must be above any that the lost shard gave out.
const UNSEEN_CHANGES: u64 = 1 << 32;

/// The router's timetable is then the newest too.
pub(super) async fn newest(client: &ShardClient, nodes: &[Node]) -> Outcome<Topology> {
    let fetches = nodes.iter().map(|node| client.fetch_catalog(&node.member.address));
    join_all(Vec::from_iter(fetches)).await;
    Ok((*client.topology().ok_or_else(Failure::unexpected_answer)?).clone())
}

pub(super) async fn corrected(client: &ShardClient, copy: Topology) -> Outcome<Topology> {
    let deadline = Instant::now() + ACCOUNT_TIMEOUT;
    let ask = |shard| async move {
        let account = client.on_leader(shard, deadline, |mut node, recipient| async move {
            node.weigh_slots(pb::WeighSlotsRequest { recipient }).await
        });
        Some((shard, account.await.ok()?))
    };
    let others = copy.serving().map(|it| ShardId(it.id)).filter(|id| *id != ShardId::FIRST);
    let accounts = join_all(Vec::from_iter(others.map(ask))).await;
    Ok(correct(copy.to_wire(), accounts.into_iter().flatten().collect()).try_into()?)
}

fn correct(
    mut topology: pb::Topology,
    accounts: Vec<(ShardId, pb::WeighSlotsResponse)>,
) -> pb::Topology {
    let mut last_moves = vec![0; SLOTS];
    for (_, account) in &accounts {
        for ((record, last), owner) in
            account.slots.iter().zip(&mut last_moves).zip(&mut topology.owners)
        {
            if record.last_move > *last {
                (*last, *owner) = (record.last_move, record.owner);
            }
        }
    }
    let has_arrived =
        |it: &pb::Move| it.slots.iter().any(|slot| last_moves[*slot as usize] >= it.number);
    topology.moves.retain(|it| !has_arrived(it));
    for (id, account) in accounts {
        // Its source finishes it, whether or not the target has the slots yet.
        if let Some(outgoing) = account.outgoing {
            outgoing.slots.iter().for_each(|slot| topology.owners[*slot as usize] = id.0);
            topology.moves.retain(|it| it.number != outgoing.number);
            topology.moves.push(outgoing);
        }
        let shard = topology.shards.iter_mut().filter(|shard| shard.id == id.0);
        shard.for_each(|shard| shard.feed_end = account.feed_end);
    }
    topology.version += UNSEEN_CHANGES;
    topology.last_move += UNSEEN_CHANGES;
    topology
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It has seen these slots go to a shard by a move.
    fn account(seen: &[(usize, u64, u32)], outgoing: Option<pb::Move>) -> pb::WeighSlotsResponse {
        let mut slots = vec![pb::SlotRecord::default(); SLOTS];
        for &(slot, last_move, owner) in seen {
            slots[slot] = pb::SlotRecord { last_move, owner, ..Default::default() };
        }
        pb::WeighSlotsResponse { slots, outgoing, ..Default::default() }
    }

    #[test]
    fn the_shards_accounts_correct_a_copy_that_lacks_the_last_moves() {
        let of =
            |number, source, target, slot| pb::Move { number, source, target, slots: vec![slot] };
        let moves = vec![of(1, 1, 2, 0), of(2, 1, 3, 1)];
        let copy =
            pb::Topology { owners: vec![1; SLOTS], moves, last_move: 2, ..Default::default() };
        // Slot 0 has moved twice, and slot 1 not yet. Slot 2 is frozen, though it has been installed.
        let second = account(&[(0, 3, 3), (2, 4, 2)], Some(of(5, 2, 3, 2)));
        let third = account(&[(0, 3, 3), (2, 5, 3)], None);
        let corrected = correct(copy, vec![(ShardId(2), second), (ShardId(3), third)]);
        assert_eq!(corrected.owners[..4], [3, 1, 2, 1]);
        assert_eq!(corrected.moves, [of(2, 1, 3, 1), of(5, 2, 3, 2)]);
        assert!(corrected.last_move > 5);
    }
}

//! The leader keeps its shard's membership in step with the nodes that are really there.
//!
//! A node that turns up is made a learner. Once it has caught up, it takes the place of a voter
//! that is lost, or gets a vote if the catalog wants more voters. Until then it stays as a spare.

use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::Instant;

use openraft::{BasicNode, ChangeMembers};
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::{Kind, SetMembers};
use railstock_shard::{REPLICAS, ShardId};

use crate::condition::CAUGHT_UP_ENTRIES;
use crate::replica::Replica;

/// Longer than a restart takes.
const LOST_AFTER: Duration = Duration::from_secs(5);
const LEARNERS: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(3);

type Change = ChangeMembers<u64, BasicNode>;

pub(super) async fn reconcile(replica: &Replica, led_since: Instant) -> Result<(), CallError> {
    let Some(change) = next_change(replica, led_since) else { return Ok(()) };
    // Without a majority it would only give its log to the empty nodes that a rescue needs.
    replica.read_index().await?;
    // A leader that removed itself would leave the shard to an election.
    if let Change::ReplaceAllVoters(voters) = &change
        && let Some(next) = voters.first().filter(|_| !voters.contains(&replica.identity.node_id))
    {
        replica.eligibility.transfer_lead(*next).await;
    }
    let described = change.to_string();
    // Cut short, this may leave a joint configuration, which the next round finishes.
    let changing = tokio::time::timeout(TIMEOUT, replica.raft.change_membership(change, false));
    changing.await.map_err(CallError::unavailable)?.map_err(CallError::unavailable)?;
    tracing::info!(change = described, "changed the shard's members");
    Ok(())
}

fn next_change(replica: &Replica, led_since: Instant) -> Option<Change> {
    let metrics = replica.metrics();
    let membership = metrics.membership_config.membership();
    if let [_, goal] = membership.get_joint_config().as_slice() {
        return Some(Change::ReplaceAllVoters(goal.clone()));
    }

    // Until the shard is founded, its version is not known.
    let shard = replica.identity.shard().filter(|_| replica.shard().is_founded())?;
    let mut present = replica.capable_nodes();
    // The survivor of a rescue may have been heard just before it stopped.
    let own = (shard.0, replica.identity.incarnation());
    present.retain(|heard| (heard.presence.shard, heard.presence.incarnation) == own);
    let is_present = |id: &u64| present.iter().any(|heard| heard.member.id == *id);
    let lost: BTreeSet<_> = replica
        .members()
        .into_iter()
        .filter(|member| member.id != metrics.id && !is_present(&member.id))
        .filter(|member| {
            let recent = replica.liveness.is(member.id, |heard| heard.at.elapsed() < LOST_AFTER);
            let supplanted = present.iter().any(|heard| heard.member.address == member.address);
            supplanted || (led_since.elapsed() >= LOST_AFTER && !recent)
        })
        .map(|member| member.id)
        .collect();

    let caught_up = |id: &u64| {
        let matched = metrics.replication.as_ref().and_then(|all| *all.get(id)?);
        matched.is_some_and(|matched| {
            Some(matched.index + CAUGHT_UP_ENTRIES) >= metrics.last_log_index
        })
    };
    if let Some(old) = membership.voter_ids().find(|id| lost.contains(id))
        && let Some(new) = membership.learner_ids().find(|id| is_present(id) && caught_up(id))
    {
        let voters = membership.voter_ids().map(|id| if id == old { new } else { id });
        return Some(Change::ReplaceAllVoters(voters.collect()));
    }
    let is_ready = |id: &u64| *id == metrics.id || (is_present(id) && caught_up(id));
    if let Some(voters) = resized(replica, membership.voter_ids().collect(), is_ready) {
        return Some(Change::ReplaceAllVoters(voters));
    }
    if let Some(gone) = membership.learner_ids().find(|id| lost.contains(id)) {
        return Some(Change::RemoveNodes([gone].into()));
    }
    let pb::Member { id, address } =
        &present.iter().find(|heard| membership.get_node(&heard.member.id).is_none())?.member;
    let room = membership.learner_ids().count() < LEARNERS;
    room.then(|| Change::AddNodes([(*id, BasicNode::new(address))].into()))
}

/// The next set of voters, if the catalog wants another number. All of them must be ready.
fn resized(
    replica: &Replica,
    voters: BTreeSet<u64>,
    is_ready: impl Fn(&u64) -> bool,
) -> Option<BTreeSet<u64>> {
    let (topology, shard) = (replica.cluster.topology()?, replica.identity.shard()?);
    let (wanted, preferred) = (topology.replicas(shard), &topology.shard(shard)?.preferred);
    let mut members = replica.members();
    let may_join = |id| if voters.len() < wanted { is_ready(&id) } else { preferred.contains(&id) };
    members.retain(|it| voters.contains(&it.id) || may_join(it.id));
    members.sort_by_cached_key(|it| {
        (!preferred.contains(&it.id), !voters.contains(&it.id), it.address.clone())
    });
    // An even number would survive no more losses than one fewer.
    let size = REPLICAS.into_iter().rfind(|size| *size <= wanted.min(members.len()))?;
    let next = BTreeSet::from_iter(members[..size].iter().map(|member| member.id));
    let is_nearer = size.abs_diff(wanted) < voters.len().abs_diff(wanted);
    (is_nearer && next.iter().all(is_ready)).then_some(next)
}

/// Tells the catalog who the members are and where, so that routers can find them.
pub(super) async fn report(replica: &Replica) -> Result<(), CallError> {
    let (Some(shard), Some(topology)) = (replica.identity.shard(), replica.cluster.topology())
    else {
        return Ok(());
    };
    let members = replica.members();
    if topology.shard(shard).is_none_or(|listed| listed.members == members) {
        return Ok(());
    }
    // A leader that has been replaced must not undo its successor's report.
    replica.read_index().await?;
    let incarnation = replica.identity.incarnation();
    let command = Kind::SetMembers(SetMembers { shard: shard.0, members, incarnation });
    if shard == ShardId::FIRST {
        // The catalog may have only old addresses for the shard that holds it.
        return replica.propose(command).await.map(drop);
    }
    let deadline = Instant::now() + TIMEOUT;
    replica.cluster.commit(ShardId::FIRST, command, deadline).await.map(drop)
}

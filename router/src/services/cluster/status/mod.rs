//! The cluster's status, from what each node says of itself. It needs no leader, so it works when
//! it is needed most.

mod verdict;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use railstock_net::{ShardClient, transport};
use railstock_proto::{api, internal as pb};
use railstock_shard::{ShardId, Topology, Version};

use super::topology::{shard_name, shard_state};
use crate::ids::hex;

/// A node that takes longer is shown as down.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);

/// What each node said, by its id. A node that is down is absent.
type Conditions = BTreeMap<u64, pb::Condition>;

pub(crate) async fn status(
    client: &ShardClient,
    mut topology: Arc<Topology>,
) -> api::GetStatusResponse {
    let mut conditions = survey(client, topology.members()).await;
    // A node may have known of members that the router did not.
    if let Some(newer) = client.topology().filter(|newer| newer.version > topology.version) {
        let unasked = newer.members().filter(|new| topology.members().all(|old| old != *new));
        conditions.extend(survey(client, unasked).await);
        topology = newer;
    }

    let wanted = topology.wanted_owners();
    let name_is_reused =
        |old: &pb::Shard| topology.shards.iter().any(|new| new.name == old.name && new.id > old.id);
    let shards = topology.shards.iter().filter(|shard| !name_is_reused(shard)).map(|shard| {
        api::ShardStatus {
            slots: topology.slots_of(shard),
            replicas: topology.replicas(ShardId(shard.id)) as u32,
            wanted_slots: wanted.iter().filter(|owner| owner.0 == shard.id).count() as u32,
            ..shard_status(shard, &conditions)
        }
    });
    let moves = topology.moves.iter().map(|moving| api::SlotMove {
        source: shard_name(&topology, moving.source),
        target: shard_name(&topology, moving.target),
        slots: moving.slots.len() as u32,
    });
    let mut status = api::GetStatusResponse {
        cluster_id: hex(topology.cluster_id),
        shards: shards.collect(),
        moves: moves.collect(),
        slots_to_move: topology.slots_to_move(),
        waiting: waiting(&topology, &conditions),
        ..Default::default()
    };
    let (health, verdict) = verdict::judge(&status, topology.restoring().is_some());
    status.set_health(health);
    api::GetStatusResponse { verdict, ..status }
}

async fn survey(client: &ShardClient, members: impl Iterator<Item = &pb::Member>) -> Conditions {
    let asked: Vec<_> = members.map(|member| describe(client, member)).collect();
    join_all(asked).await.into_iter().flatten().collect()
}

async fn describe(client: &ShardClient, member: &pb::Member) -> Option<(u64, pb::Condition)> {
    let mut node = client.node(&member.address).ok()?;
    let answer = transport::within(ANSWER_TIMEOUT, node.describe(pb::DescribeRequest {}));
    let answer = answer.await.ok()?;
    // Another node may have taken its address.
    answer.member.filter(|answering| answering.id == member.id)?;
    if let Some(Ok(topology)) = answer.topology.map(Topology::try_from) {
        client.catalog.offer(topology.into());
    }
    Some((member.id, answer.condition?))
}

fn shard_status(shard: &pb::Shard, conditions: &Conditions) -> api::ShardStatus {
    let mut status = api::ShardStatus { name: shard.name.clone(), ..Default::default() };
    status.set_state(shard_state(shard));
    if shard.state() == pb::ShardState::Drained {
        return status;
    }

    let live = || shard.members.iter().filter_map(|it| Some((it.id, conditions.get(&it.id)?)));
    let leader = live().filter(|(_, it)| it.leads).max_by_key(|(_, it)| it.term);
    let best_informed = leader.or_else(|| live().max_by_key(|(_, it)| it.applied_index));
    if let Some((_, condition)) = best_informed {
        (status.runs, status.bookings) = (condition.runs, condition.bookings);
        status.version = Version::from_wire(condition.version).number();
        status.voters = condition.voters.len() as u32;
    }
    status.term = best_informed.map_or(0, |(_, condition)| condition.term);
    // The public enums have the same numbers.
    (status.clock, status.rescue) = (leader.map_or(0, |(_, it)| it.clock), shard.rescue);
    let leader_index = leader.map_or(0, |(_, condition)| condition.applied_index);

    for member in &shard.members {
        let role = if !conditions.contains_key(&member.id) {
            api::Role::Down
        } else if leader.is_some_and(|(id, _)| id == member.id) {
            api::Role::Leader
        } else if best_informed.is_some_and(|(_, it)| it.voters.contains(&member.id)) {
            api::Role::Follower
        } else {
            api::Role::Learner
        };
        let known = conditions.get(&member.id).map(|condition| api::NodeStatus {
            lag: leader_index.saturating_sub(condition.applied_index),
            disk_used_bytes: condition.disk_used_bytes,
            disk_free_bytes: condition.disk_free_bytes,
            disk_full: condition.disk_full,
            version: Version::from_wire(condition.supported_version).number(),
            clock_astray: condition.clock_astray,
            ..Default::default()
        });
        let (id, address, role) = (hex(member.id), member.address.clone(), role.into());
        let behind = leader.is_some_and(|(_, it)| it.lagging.contains(&member.id));
        status.nodes.push(api::NodeStatus {
            id,
            address,
            role,
            behind,
            ..known.unwrap_or_default()
        });
    }
    status.nodes.sort_by(|a, b| a.address.cmp(&b.address));
    status
}

fn waiting(topology: &Topology, conditions: &Conditions) -> Vec<api::WaitingNode> {
    let usual = topology.replicas(ShardId::FIRST) as u32;
    let heard = conditions.values().flat_map(|condition| &condition.waiting);
    let mut waiting: Vec<_> = heard
        .filter(|node| topology.lacks_shard_of(node))
        .filter_map(|node| {
            let member = node.member.as_ref()?;
            Some(api::WaitingNode {
                id: hex(member.id),
                address: member.address.clone(),
                shard: node.shard_name.clone(),
                replicas: if node.replicas == 0 { usual } else { node.replicas },
                clock_astray: node.clock_astray,
            })
        })
        .collect();
    waiting.sort_by(|a, b| (&a.shard, &a.address, &a.id).cmp(&(&b.shard, &b.address, &b.id)));
    waiting.dedup_by(|again, kept| {
        kept.clock_astray |= again.id == kept.id && again.clock_astray;
        again.id == kept.id
    });
    waiting
}

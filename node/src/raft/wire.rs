//! openraft's types as our protobuf, so that upgrading it changes no stored or sent byte.

use std::collections::BTreeMap;

use openraft::impls::leader_id_adv::LeaderId;
use openraft::{BasicNode, EntryPayload};
use railstock_proto::internal as pb;
use railstock_proto::internal::entry::Payload;
use railstock_shard::convert::Malformed;
use railstock_stock::Time;

use super::types::{Entry, LogId, Membership, SnapshotMeta, Stamped, StoredMembership, Vote};

pub(crate) fn log_id(id: &LogId) -> pb::LogId {
    pb::LogId { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
}

pub(crate) fn log_id_from(wire: pb::LogId) -> LogId {
    LogId::new(LeaderId { term: wire.term, node_id: wire.leader }, wire.index)
}

pub(crate) fn vote(vote: &Vote) -> pb::Vote {
    let LeaderId { term, node_id } = vote.leader_id;
    pb::Vote { term, leader: node_id, committed: vote.committed }
}

pub(crate) fn vote_from(wire: pb::Vote) -> Vote {
    let leader_id = LeaderId { term: wire.term, node_id: wire.leader };
    Vote { leader_id, committed: wire.committed }
}

pub(crate) fn members(membership: &Membership) -> Vec<pb::Member> {
    membership
        .nodes()
        .map(|(id, node)| pb::Member { id: *id, address: node.addr.clone() })
        .collect()
}

pub(crate) fn nodes_from(members: &[pb::Member]) -> BTreeMap<u64, BasicNode> {
    members.iter().map(|member| (member.id, BasicNode::new(&member.address))).collect()
}

pub(crate) fn membership(membership: &Membership) -> pb::Membership {
    let configs = membership.get_joint_config().iter();
    pb::Membership {
        configs: configs
            .map(|ids| pb::membership::Voters { ids: ids.iter().copied().collect() })
            .collect(),
        members: members(membership),
    }
}

fn membership_from(wire: pb::Membership) -> Result<Membership, Malformed> {
    if wire.configs.is_empty() {
        return Ok(Membership::default());
    }
    let configs = wire.configs.into_iter().map(|voters| voters.ids.into_iter().collect());
    Membership::new(configs.collect(), nodes_from(&wire.members)).map_err(Malformed::new)
}

pub(crate) fn entry(entry: &Entry) -> pb::Entry {
    let payload = match &entry.payload {
        EntryPayload::Blank => None,
        EntryPayload::Normal(Stamped { time, command }) => {
            Some(Payload::Stamped(pb::entry::Stamped { time: time.0, command: command.clone() }))
        }
        EntryPayload::Membership(changed) => Some(Payload::Membership(membership(changed))),
    };
    pb::Entry { log_id: Some(log_id(&entry.log_id)), payload }
}

pub(crate) fn entry_from(wire: pb::Entry) -> Result<Entry, Malformed> {
    let payload = match wire.payload {
        None => EntryPayload::Blank,
        Some(Payload::Stamped(pb::entry::Stamped { time, command })) => {
            EntryPayload::Normal(Stamped { time: Time(time), command })
        }
        Some(Payload::Membership(changed)) => EntryPayload::Membership(membership_from(changed)?),
    };
    Ok(Entry { log_id: log_id_from(wire.log_id.unwrap_or_default()), payload })
}

pub(crate) fn position(meta: &SnapshotMeta) -> pb::Position {
    pb::Position {
        applied: meta.last_log_id.as_ref().map(log_id),
        membership_log_id: meta.last_membership.log_id().as_ref().map(log_id),
        membership: Some(membership(meta.last_membership.membership())),
    }
}

pub(crate) fn snapshot_meta_from(wire: pb::Position) -> Result<SnapshotMeta, Malformed> {
    let membership = membership_from(wire.membership.unwrap_or_default())?;
    Ok(SnapshotMeta {
        last_log_id: wire.applied.map(log_id_from),
        last_membership: StoredMembership::new(wire.membership_log_id.map(log_id_from), membership),
    })
}

//! What a replica says of itself: to other nodes, to routers, and to a probe.

use railstock_proto::internal as pb;
use railstock_shard::ShardId;

use crate::raft::{LogId, index};
use crate::replica::Replica;

/// A busy shard's follower is always a few entries behind.
pub(crate) const CAUGHT_UP_ENTRIES: u64 = 200;

/// What goes with each heartbeat.
pub(crate) fn presence(replica: &Replica) -> pb::Presence {
    pb::Presence {
        member: Some(replica.identity.member()),
        shard_name: replica.identity.shard_name.clone(),
        shard: ShardId::to_wire(replica.identity.shard()),
        replicas: replica.config.replicas.unwrap_or_default().into(),
        clock: replica.clock.now().0,
        disk_full: replica.space.is_full(),
        supported_version: replica.supported_version().to_wire(),
        cut_off: replica.raft.is_leader() && !replica.eligibility.leads_a_majority(),
    }
}

/// What goes into the cluster's status and the node's metrics.
pub(crate) fn describe(replica: &Replica) -> pb::Condition {
    let (metrics, of_state) = (replica.metrics(), replica.machine.read().condition());
    let voters: Vec<_> = metrics.membership_config.voter_ids().collect();
    pb::Condition {
        shard: ShardId::to_wire(replica.identity.shard()),
        leads: replica.eligibility.leads_a_majority(),
        term: metrics.current_term,
        clock_astray: voters.contains(&metrics.id) && replica.eligibility.clock_is_astray(),
        voters,
        disk_used_bytes: replica.space.used_bytes(),
        disk_free_bytes: replica.space.free_bytes(),
        disk_full: replica.space.is_full(),
        supported_version: replica.supported_version().to_wire(),
        waiting: replica.waiting_nodes(),
        ..of_state
    }
}

/// Whether it is in touch with a working leader, and has applied nearly all that is committed.
pub(crate) fn is_ready(replica: &Replica) -> bool {
    let metrics = replica.metrics();
    let is_led = match metrics.current_leader {
        Some(leader) if leader == metrics.id => replica.eligibility.leads_a_majority(),
        Some(leader) => {
            replica.liveness.live().iter().any(|it| it.member.id == leader && !it.presence.cut_off)
        }
        None => false,
    };
    let is_near = |end: LogId| {
        index(metrics.last_applied) >= Some(end.index.saturating_sub(CAUGHT_UP_ENTRIES))
    };
    is_led && replica.shard().is_founded() && metrics.cluster_committed.is_some_and(is_near)
}

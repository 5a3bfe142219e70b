//! What a replica says of itself: to other nodes, to routers, and to a probe.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use railstock_proto::internal as pb;
use railstock_shard::ShardId;

use crate::raft::{LogId, Metrics, index, wire};
use crate::replica::Replica;

/// A busy shard's follower is always a few entries behind.
pub(crate) const CAUGHT_UP_ENTRIES: u64 = 200;

/// A shard is seldom switched off for longer than this.
const SUSPECT_LEAP: Duration = Duration::from_hours(30 * 24);

/// What goes with each heartbeat.
pub(crate) fn presence(replica: &Replica) -> pb::Presence {
    let now = replica.clock.now();
    pb::Presence {
        member: Some(replica.identity.member()),
        shard_name: replica.identity.shard_name.clone(),
        shard: ShardId::to_wire(replica.identity.shard()),
        incarnation: replica.identity.incarnation(),
        replicas: replica.config.replicas.unwrap_or_default().into(),
        clock: now.0,
        clock_behind: replica.machine.summary().clock.is_ahead_of(now),
        clock_astray: false,
        timetable_version: Some(*replica.identity.stored_timetable.borrow()),
        uptime_millis: Some(replica.identity.started.elapsed().as_millis() as u64),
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
        purged_index: index(metrics.purged).unwrap_or_default(),
        incarnation: replica.identity.incarnation(),
        last_log_id: replica.log.last_id().as_ref().map(wire::log_id),
        clock_astray: voters.contains(&metrics.id) && replica.eligibility.clock_is_astray(),
        voters,
        lagging: lagging(replica, &metrics),
        clock: clock_state(replica).into(),
        disk_used_bytes: replica.space.used_bytes(),
        disk_free_bytes: replica.space.free_bytes(),
        disk_full: replica.space.is_full(),
        supported_version: replica.supported_version().to_wire(),
        waiting: replica.waiting_nodes(),
        ..of_state
    }
}

pub(crate) fn doubts_time(replica: &Replica) -> bool {
    replica.eligibility.clock_is_astray()
        || matches!(clock_state(replica), pb::ClockState::Ahead | pb::ClockState::Leapt)
}

/// It is unspecified unless the node leads.
fn clock_state(replica: &Replica) -> pb::ClockState {
    let clock = replica.machine.summary().clock;
    match replica.eligibility.check_clock() {
        _ if !replica.raft.is_leader() => pb::ClockState::Unspecified,
        Err(_) => pb::ClockState::Disputed,
        Ok(now) if clock.is_ahead_of(now) => pb::ClockState::Ahead,
        Ok(_) if clock.now() > clock.witnessed() + SUSPECT_LEAP => pb::ClockState::Leapt,
        Ok(_) => pb::ClockState::Sound,
    }
}

/// The voters that a leader knows to lack an old entry. It may be one itself, if its disk is stuck.
fn lagging(replica: &Replica, metrics: &Metrics) -> Vec<u64> {
    let Some(matched) = &metrics.replication else { return Vec::new() };
    let due = metrics.last_log_index.min(Some(replica.old_log_index.load(Relaxed)));
    let voters = metrics.membership_config.voter_ids();
    voters.filter(|id| index(matched.get(id).copied().flatten()) < due).collect()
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

//! What a replica says of itself: to other nodes, to routers, and to a probe.

use railstock_proto::internal as pb;

use crate::raft::{LogId, index};
use crate::replica::Replica;

/// A busy shard's follower is always a few entries behind.
pub(crate) const CAUGHT_UP_ENTRIES: u64 = 200;

impl Replica {
    pub(crate) fn presence(&self) -> pb::Presence {
        pb::Presence {
            member: Some(self.identity.member()),
            shard_name: self.identity.shard_name.clone(),
            shard: self.identity.shard().map_or(0, |shard| shard.0),
            replicas: self.config.replicas.unwrap_or(0).into(),
            clock: self.clock.now().0,
            disk_full: self.space.is_full(),
            supported_version: self.supported_version().to_wire(),
            cut_off: self.raft.is_leader() && !self.leads_a_majority(),
        }
    }

    pub(crate) fn condition(&self) -> pb::Condition {
        let (metrics, of_state) = (self.metrics(), self.state().condition());
        let voters: Vec<_> = metrics.membership_config.voter_ids().collect();
        pb::Condition {
            shard: self.identity.shard().map_or(0, |shard| shard.0),
            leads: self.leads_a_majority(),
            term: metrics.current_term,
            clock_astray: voters.contains(&metrics.id) && self.clock_is_astray(),
            voters,
            disk_used_bytes: self.space.used_bytes(),
            disk_free_bytes: self.space.free_bytes(),
            disk_full: self.space.is_full(),
            supported_version: self.supported_version().to_wire(),
            waiting: self.waiting_nodes(),
            ..of_state
        }
    }

    /// Whether it is in touch with a working leader, and has applied nearly all that is committed.
    pub(crate) fn is_ready(&self) -> bool {
        let metrics = self.metrics();
        let is_led = match metrics.current_leader {
            Some(leader) if leader == metrics.id => self.leads_a_majority(),
            Some(leader) => {
                self.roster.live().iter().any(|it| it.member.id == leader && !it.presence.cut_off)
            }
            None => false,
        };
        let is_near = |end: LogId| {
            index(metrics.last_applied) >= Some(end.index.saturating_sub(CAUGHT_UP_ENTRIES))
        };
        is_led && self.state().is_founded() && metrics.cluster_committed.is_some_and(is_near)
    }
}

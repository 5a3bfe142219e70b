//! Whether a replica is eligible to lead, and transferring the lead to one that is.
//!
//! Raft elects by the log alone. But a leader with a wrong clock or a full disk cannot sell, so it
//! refuses writes, and gives way if another could take them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use openraft::Instant;
use railstock_net::{CallError, ShardClient};
use railstock_shard::Clock as ShardClock;
use railstock_stock::Time;

use crate::clock::Clock;
use crate::liveness::{Heard, Liveness};
use crate::raft::{self, Machine, Raft};
use crate::space::Space;

/// A leader that a majority has not answered for this long has been replaced, or could be.
const QUORUM_MEMORY: Duration = Duration::from_secs(1);

pub(crate) fn disk_full() -> CallError {
    CallError::DiskFull("the shard's disks are full; it sells again once there is room".into())
}

pub(crate) struct Eligibility {
    pub(crate) node_id: u64,
    pub(crate) raft: Raft,
    pub(crate) liveness: Arc<Liveness>,
    pub(crate) clock: Clock,
    pub(crate) space: Space,
    pub(crate) machine: Machine,
    pub(crate) cluster: Arc<ShardClient>,
    /// Whether its first heartbeats have had their answers, so that it knows what others say.
    pub(crate) has_greeted: AtomicBool,
}

impl Eligibility {
    /// Whether this node, with the other voters that pass `test`, makes a majority.
    pub(crate) fn has_majority(&self, test: impl Fn(u64) -> bool) -> bool {
        let voters: Vec<_> = self.raft.voter_ids().collect();
        let passes = |id: &&u64| **id == self.node_id || test(**id);
        voters.iter().filter(passes).count() > voters.len() / 2
    }

    /// A stamp from the future would expire every hold. So most of the shard must agree with this
    /// clock, and for a leap most of the cluster must too. Returns the time that may be stamped.
    pub(crate) fn check_clock(&self) -> Result<Time, CallError> {
        let now = self.clock.now();
        let is_false_leap = || {
            now > self.machine.summary().clock.now() + ShardClock::LEAP
                && now > self.usual_time(now) + ShardClock::LEAP
        };
        match self.has_greeted.load(Relaxed) && self.shard_agrees_with(now) && !is_false_leap() {
            true => Ok(now),
            false => Err(CallError::unavailable("other nodes do not bear out the leader's clock")),
        }
    }

    fn shard_agrees_with(&self, now: Time) -> bool {
        self.has_majority(|id| self.liveness.is(id, |heard| heard.agrees_with(now)))
    }

    /// Whether other nodes contradict this clock, and are not merely silent.
    pub(crate) fn clock_is_astray(&self) -> bool {
        let now = self.clock.now();
        let is_outvoted = !self.shard_agrees_with(now)
            && self.other_voters().iter().any(|heard| !heard.agrees_with(now));
        is_outvoted || !ShardClock::agree(now, self.usual_time(now))
    }

    /// The time that routers are given, which neither a wrong clock nor a shard's leap may set.
    pub(crate) fn trusted_time(&self) -> Time {
        let (wall, shard) = (self.clock.now(), self.machine.summary().clock);
        match self.clock_is_astray() || shard.is_ahead_of(wall) {
            true => self.usual_time(wall),
            false => wall.max(shard.now()),
        }
    }

    /// By the clocks of this node and of the members of every shard. A member that has gone silent
    /// still counts, or its outage would let a false leap through.
    fn usual_time(&self, own: Time) -> Time {
        let topology = self.cluster.topology();
        let members = topology.iter().flat_map(|it| it.members());
        let others = members.filter(|member| member.id != self.node_id);
        let others = others.filter_map(|member| self.liveness.clock(member.id, own));
        ShardClock::usual(others.chain([own])).unwrap_or(own)
    }

    /// Whether a majority has room for callers' writes.
    pub(crate) fn check_room(&self) -> Result<(), CallError> {
        let has_room = |id| !self.liveness.is(id, |heard| heard.presence.disk_full);
        match !self.space.is_full() && self.has_majority(has_room) {
            true => Ok(()),
            false if self.successor().is_some() => {
                Err(CallError::unavailable("the lead is changing hands"))
            }
            false => Err(disk_full()),
        }
    }

    pub(crate) fn leads_a_majority(&self) -> bool {
        let metrics = raft::metrics(&self.raft);
        let alone = metrics.membership_config.voter_ids().eq([self.node_id]);
        let answered = metrics.last_quorum_acked.is_some_and(|at| at.elapsed() < QUORUM_MEMORY);
        metrics.state.is_leader() && (alone || answered)
    }

    /// The other live voters, those with the most of the log first, then those last heard.
    pub(crate) fn other_voters(&self) -> Vec<Heard> {
        let metrics = raft::metrics(&self.raft);
        let mut voters = self.liveness.live();
        voters.retain(|heard| {
            heard.member.id != self.node_id
                && metrics.membership_config.voter_ids().any(|id| id == heard.member.id)
        });
        let matched = metrics.replication.unwrap_or_default();
        voters.sort_by_key(|heard| {
            std::cmp::Reverse((matched.get(&heard.member.id).copied().flatten(), heard.at))
        });
        voters
    }

    /// A voter that could sell, since a majority has room and agrees with its clock.
    pub(crate) fn successor(&self) -> Option<u64> {
        let mut voters = self.other_voters();
        voters.retain(|heard| !heard.presence.disk_full);
        let majority = self.raft.voter_ids().count() / 2 + 1;
        let eligible = voters.iter().find(|voter| {
            let clock = voter.clock();
            voters.iter().filter(|other| other.agrees_with(clock)).count() >= majority
        });
        eligible.map(|voter| voter.member.id)
    }

    /// Returns once another node leads, or that has failed.
    pub(crate) async fn transfer_lead(&self, to: u64) {
        tracing::info!(to = self.liveness.address(to), "handing over the lead");
        self.raft.trigger().transfer_leader(to).await.ok();
        let wait = self.raft.wait(Some(QUORUM_MEMORY));
        let own = self.node_id;
        wait.metrics(|now| now.current_leader.is_some_and(|id| id != own), "a successor")
            .await
            .ok();
    }
}

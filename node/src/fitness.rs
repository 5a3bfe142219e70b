//! Whether a replica is fit to lead, and handing the lead to one that is.

use std::time::Duration;

use openraft::Instant;
use railstock_net::CallError;

use crate::replica::{Replica, unavailable};
use crate::roster::Heard;

/// A leader that a majority has not answered for this long has been replaced, or could be.
const QUORUM_MEMORY: Duration = Duration::from_secs(1);

pub(crate) fn disk_full() -> CallError {
    CallError::DiskFull("the shard's disks are full; it sells again once there is room".into())
}

impl Replica {
    /// Whether this node, with the other voters that pass `test`, makes a majority.
    fn has_majority(&self, test: impl Fn(u64) -> bool) -> bool {
        let voters: Vec<_> = self.raft.voter_ids().collect();
        let passes = |id: &&u64| **id == self.identity.node_id || test(**id);
        voters.iter().filter(passes).count() > voters.len() / 2
    }

    /// A stamp from the future would expire every hold, and time never goes back.
    pub(crate) fn check_clock(&self) -> Result<(), CallError> {
        let now = self.clock.now();
        match self.has_majority(|id| self.roster.is(id, |heard| heard.agrees_with(now))) {
            true => Ok(()),
            false => Err(unavailable("the leader's clock is far from those of its replicas")),
        }
    }

    /// As [`Replica::check_clock`], but not merely because the others have not been heard.
    pub(crate) fn clock_is_astray(&self) -> bool {
        let now = self.clock.now();
        self.check_clock().is_err() && self.heirs().iter().any(|heard| !heard.agrees_with(now))
    }

    /// Whether a majority has room for callers' writes.
    pub(crate) fn check_room(&self) -> Result<(), CallError> {
        let has_room = |id| !self.roster.is(id, |heard| heard.presence.disk_full);
        match !self.space.is_full() && self.has_majority(has_room) {
            true => Ok(()),
            false if self.successor().is_some() => Err(unavailable("the lead is changing hands")),
            false => Err(disk_full()),
        }
    }

    pub(crate) fn leads_a_majority(&self) -> bool {
        let metrics = self.metrics();
        let alone = metrics.membership_config.voter_ids().eq([self.identity.node_id]);
        let answered = metrics.last_quorum_acked.is_some_and(|at| at.elapsed() < QUORUM_MEMORY);
        metrics.state.is_leader() && (alone || answered)
    }

    /// The other live voters, those with the most of the log first, then those last heard.
    pub(crate) fn heirs(&self) -> Vec<Heard> {
        let metrics = self.metrics();
        let mut heirs = self.roster.live();
        heirs.retain(|heard| {
            heard.member.id != self.identity.node_id
                && metrics.membership_config.voter_ids().any(|id| id == heard.member.id)
        });
        let matched = metrics.replication.unwrap_or_default();
        heirs.sort_by_key(|heard| {
            std::cmp::Reverse((matched.get(&heard.member.id).copied().flatten(), heard.at))
        });
        heirs
    }

    /// A voter that could sell, since a majority has room and agrees with its clock.
    pub(crate) fn successor(&self) -> Option<u64> {
        let mut heirs = self.heirs();
        heirs.retain(|heard| !heard.presence.disk_full);
        let majority = self.raft.voter_ids().count() / 2 + 1;
        let fit = heirs.iter().find(|heir| {
            let clock = heir.clock();
            heirs.iter().filter(|other| other.agrees_with(clock)).count() >= majority
        });
        fit.map(|heir| heir.member.id)
    }

    /// Returns once another node leads, or that has failed.
    pub(crate) async fn hand_lead_to(&self, heir: u64) {
        tracing::info!(to = self.roster.address(heir), "handing over the lead");
        self.raft.trigger().transfer_leader(heir).await.ok();
        let wait = self.raft.wait(Some(QUORUM_MEMORY));
        let own = self.identity.node_id;
        wait.metrics(|now| now.current_leader.is_some_and(|id| id != own), "an heir").await.ok();
    }
}

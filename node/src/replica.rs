//! The running replica, and the two things that everything else is built from: putting a command
//! in the log, and waiting until the state is safe to read.

use std::fmt::Display;
use std::sync::Arc;

use openraft::ReadPolicy;
use openraft::async_runtime::WatchReceiver;
use parking_lot::RwLockReadGuard;
use prost::Message;
use railstock_cluster::traces::step;
use railstock_cluster::{Cluster, ENTRY_BYTES, ShardId, Version, not_leader};
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_stock::Time;
use tonic::Status;
use tracing::Instrument;

use crate::fitness::disk_full;
use crate::identity::Identity;
use crate::raft::{Raft, Stamped, Types, wire};
use crate::roster::Roster;
use crate::space::Space;
use crate::state::State;
use crate::storage::{Log, Machine};
use crate::{Clock, Config};

pub(crate) struct Replica {
    pub(crate) identity: Arc<Identity>,
    pub(crate) config: Config,
    pub(crate) cluster: Cluster,
    pub(crate) roster: Arc<Roster>,
    pub(crate) space: Space,
    pub(crate) clock: Clock,
    pub(crate) raft: Raft,
    pub(crate) log: Log,
    pub(crate) machine: Machine,
}

pub(crate) fn unavailable(cause: impl Display) -> Status {
    Status::unavailable(cause.to_string())
}

impl Replica {
    pub(crate) fn state(&self) -> RwLockReadGuard<'_, State> {
        self.machine.state().read()
    }

    /// A copy, since holding openraft's guard can deadlock it.
    pub(crate) fn metrics(&self) -> openraft::RaftMetrics<Types> {
        self.raft.metrics().borrow_watched().clone()
    }

    /// The shard's voters and learners, each where it was last heard from.
    pub(crate) fn members(&self) -> Vec<pb::Member> {
        let mut members = wire::members(self.metrics().membership_config.membership());
        let topology = self.cluster.topology();
        let listed = topology.iter().flat_map(|topology| &topology.shards).flat_map(|s| &s.members);
        for member in &mut members {
            let listed = || listed.clone().find(|m| m.id == member.id).map(|m| m.address.clone());
            if let Some(address) = self.roster.address(member.id).or_else(listed) {
                member.address = address;
            }
        }
        members
    }

    pub(crate) fn supported_version(&self) -> Version {
        self.config.max_version.max(self.state().version())
    }

    /// A node that could not apply the log is turned away, so it never becomes a member.
    pub(crate) fn heard(&self, presence: pb::Presence) -> Result<(), Status> {
        let (needed, has) =
            (self.state().version(), Version::from_wire(presence.supported_version));
        if has < needed {
            return Err(Status::failed_precondition(format!(
                "the cluster has version {needed}, and this node supports only {has}; upgrade it"
            )));
        }
        if let Some(member) =
            presence.member.as_ref().filter(|_| presence.shard == ShardId::FIRST.0)
        {
            self.cluster.saw_first_shard_at(&member.address);
        }
        self.roster.note(presence);
        Ok(())
    }

    /// Live nodes whose shard is not in the cluster yet.
    pub(crate) fn waiting_nodes(&self) -> Vec<pb::Presence> {
        let Some(topology) = self.cluster.topology() else { return Vec::new() };
        let live = self.roster.live().into_iter().map(|heard| heard.presence);
        live.filter(|node| node.shard == 0 && topology.shard_named(&node.shard_name).is_none())
            .collect()
    }

    /// The shard's clock, which never goes back.
    pub(crate) fn now(&self) -> Time {
        self.clock.now().max(self.state().clock())
    }

    /// Stamps a command and waits until it is applied. After an error it may still take effect.
    pub(crate) async fn propose(&self, command: Kind) -> Result<pb::Outcome, Status> {
        self.propose_at(self.clock.now(), command).await
    }

    /// Runs the timers that are due at `time`, which the clock has already shown.
    pub(crate) async fn tick_to(&self, time: Time) -> Result<pb::Outcome, Status> {
        self.propose_at(time, Kind::Tick(pb::command::Tick {})).await
    }

    async fn propose_at(&self, time: Time, command: Kind) -> Result<pb::Outcome, Status> {
        let command = pb::Command { kind: Some(command) }.encode_to_vec();
        if command.len() > ENTRY_BYTES {
            return Err(Status::invalid_argument("the command does not fit in a log entry"));
        }
        self.check_leads()?;
        self.check_clock()?;
        if !self.space.fits(command.len()) {
            return Err(disk_full());
        }
        let stamped = Stamped { time: time.0, command: command.into() };
        let written = self.raft.client_write(stamped).instrument(step("commit")).await;
        // Even an error that names a new leader may follow a write that took effect.
        written.map(|response| response.data).map_err(|_| unavailable("the leader changed"))
    }

    /// Waits until the state has every write that was acknowledged before this call.
    pub(crate) async fn read_index(&self) -> Result<(), Status> {
        let confirmed = self.raft.ensure_linearizable(ReadPolicy::ReadIndex);
        let confirmed = confirmed.instrument(step("confirm the lead")).await;
        confirmed.map(drop).map_err(|_| self.redirect())
    }

    pub(crate) fn check_leads(&self) -> Result<(), Status> {
        if self.raft.is_leader() { Ok(()) } else { Err(self.redirect()) }
    }

    fn redirect(&self) -> Status {
        let leader = self.metrics().current_leader;
        let leader = self.members().into_iter().find(|member| Some(member.id) == leader);
        not_leader(leader.as_ref().map(|member| member.address.as_str()))
    }
}

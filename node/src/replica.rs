//! The running replica, and the two things that everything else is built from: putting a command
//! in the log, and waiting until the state is safe to read.

use std::fmt::Display;
use std::sync::Arc;

use openraft::ReadPolicy;
use openraft::async_runtime::WatchReceiver;
use parking_lot::RwLockReadGuard;
use prost::Message;
use railstock_cluster::{Cluster, ENTRY_BYTES, not_leader};
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_stock::Time;
use tonic::Status;

use crate::Clock;
use crate::identity::Identity;
use crate::raft::{Raft, Stamped, Types};
use crate::state::State;
use crate::storage::{Log, Machine};

pub(crate) struct Replica {
    pub(crate) identity: Arc<Identity>,
    pub(crate) cluster: Cluster,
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
        let stamped = Stamped { time: time.0, command: command.into() };
        let written = self.raft.client_write(stamped).await;
        written.map(|response| response.data).map_err(|_| self.redirect())
    }

    /// Waits until the state has every write that was acknowledged before this call.
    pub(crate) async fn catch_up(&self) -> Result<(), Status> {
        let confirmed = self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await;
        confirmed.map(drop).map_err(|_| self.redirect())
    }

    fn redirect(&self) -> Status {
        let metrics = self.metrics();
        let leader = metrics.current_leader.and_then(|id| metrics.membership_config.get_node(&id));
        not_leader(leader.map(|node| node.addr.as_str()))
    }
}
